/* The order of versions, where their names give one. */
#pragma once

/* Positive if `a` is the newer and negative if `b` is, by the numbers that they start with: "v1.10" is newer
 * than "1.9-rc2". 0 if those are the same, or if either is a name or a hash. */
int version_compare(const char *a, const char *b);
