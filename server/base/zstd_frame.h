/* Compression with zstd. */
#pragma once

#include <zstd.h>

#include "base/error.h"

/* Making a context costs as much as using it on a typical upload, so each thread keeps one of each kind. */
ZSTD_CCtx *zstd_thread_compressor(void);
ZSTD_DCtx *zstd_thread_expander(void);

/* True also of a file that was cut short inside the magic number. */
bool zstd_frame_recognise(const char *bytes, size_t size);

/* `bytes` must be exactly one frame with a checksum, which expands within MEMORY_EXPANDED. */
MUST_USE bool zstd_frame_expand(const char *bytes, size_t size, GString *out, GError **error);
