/* A library that is no allocator, though tcmalloc and mimalloc have functions of these names. */
#pragma once

long tc_new(long a, long b, long c, long d, long e, long f, long g, long h);
int mi_strdup(const char *text);
