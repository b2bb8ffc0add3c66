/* The zstd frame around a native upload. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* True also of a file that was cut short inside the magic number. */
bool zstd_frame_recognise(const char *bytes, size_t size);

/* `bytes` must be exactly one frame with a checksum, which expands within MEMORY_EXPANDED. */
MUST_USE bool zstd_frame_expand(const char *bytes, size_t size, GString *out, GError **error);
