/* Files that people may well send, and that would otherwise be reported as bad files of another format. */
#pragma once

#include "base/varint.h"

/* What the file is and what to send in its place, or NULL if it is none of those. */
const char *foreign_describe(struct cursor file);
