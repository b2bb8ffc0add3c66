/* Confines the process that parses a debug file. */
#pragma once

#include "base/error.h"

/* What reading a file of a given size may take. docs/reference/limits.md states the same figures. */
struct sandbox_limits {
    size_t memory_bytes;
    unsigned cpu_s;
};

struct sandbox_limits sandbox_limits_for(size_t file_bytes);

/* From then on the process can compute, and use the descriptors that it has. It can open nothing. */
MUST_USE bool sandbox_enter(struct sandbox_limits limits, GError **error);
