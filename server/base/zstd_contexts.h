/* Making a zstd context costs as much as using it on a typical upload, so each thread keeps one of each kind.
 */
#pragma once

#include <zstd.h>

ZSTD_CCtx *zstd_thread_compressor(void);
ZSTD_DCtx *zstd_thread_expander(void);
