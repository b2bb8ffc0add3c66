#include "base/zstd_frame.h"

#include "base/limits.h"
#include "base/memory.h"
#include <string.h>
#include <zstd_errors.h>

struct contexts {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *expander;
};

static void contexts_destroy(void *object)
{
    struct contexts *contexts = object;
    ZSTD_freeCCtx(contexts->compressor);
    ZSTD_freeDCtx(contexts->expander);
    g_free(contexts);
}

static const struct contexts *thread_contexts(void)
{
    static GPrivate key = G_PRIVATE_INIT(contexts_destroy);
    struct contexts *contexts = g_private_get(&key);
    if (!contexts) {
        contexts = g_new(struct contexts, 1);
        *contexts = (struct contexts){ZSTD_createCCtx(), ZSTD_createDCtx()};
        g_private_set(&key, contexts);
    }
    return contexts;
}

ZSTD_CCtx *zstd_thread_compressor(void)
{
    return thread_contexts()->compressor;
}

ZSTD_DCtx *zstd_thread_expander(void)
{
    return thread_contexts()->expander;
}

/* RFC 8878, section 3.1.1: the magic number, then a descriptor byte. */
#define MAGIC "\x28\xb5\x2f\xfd"
#define MAGIC_BYTES 4
#define CHECKSUM_FLAG 0x04

bool zstd_frame_recognise(const char *bytes, size_t size)
{
    return memcmp(bytes, MAGIC, MIN(size, MAGIC_BYTES)) == 0;
}

static bool damaged(size_t result, GError **error)
{
    return FAIL(error, FAILURE_PROFILE, "the upload is damaged: %s", ZSTD_getErrorName(result));
}

static bool too_large(GError **error)
{
    return FAIL(error, FAILURE_TOO_LARGE, "the upload expands to more than the limit of %zu MiB",
                memory_limit(MEMORY_EXPANDED) / MIB);
}

static bool check_whole(const char *bytes, size_t size, GError **error)
{
    size_t frame_size = ZSTD_findFrameCompressedSize(bytes, size);
    if (size <= MAGIC_BYTES || ZSTD_getErrorCode(frame_size) == ZSTD_error_srcSize_wrong)
        return FAIL(error, FAILURE_PROFILE, "the upload is cut short after %zu bytes", size);
    if (ZSTD_isError(frame_size))
        return damaged(frame_size, error);
    if (frame_size < size)
        return FAIL(error, FAILURE_PROFILE, "%zu bytes follow the end of the upload; send one at a time",
                    size - frame_size);
    return (bytes[MAGIC_BYTES] & CHECKSUM_FLAG) ||
           FAIL(error, FAILURE_PROFILE, "the upload's zstd frame has no content checksum");
}

bool zstd_frame_expand(const char *bytes, size_t size, GString *out, GError **error)
{
    if (!check_whole(bytes, size, error))
        return false;
    unsigned long long declared = ZSTD_getFrameContentSize(bytes, size);
    if (declared != ZSTD_CONTENTSIZE_UNKNOWN && declared > memory_limit(MEMORY_EXPANDED))
        return too_large(error);

    /* A frame that was written as a stream does not declare its size: guess, and double. */
    size_t capacity =
        declared != ZSTD_CONTENTSIZE_UNKNOWN ? declared : MIN(8 * size, memory_limit(MEMORY_EXPANDED));
    for (;; capacity = MIN(2 * capacity, memory_limit(MEMORY_EXPANDED))) {
        g_string_set_size(out, capacity);
        size_t result = ZSTD_decompressDCtx(zstd_thread_expander(), out->str, capacity, bytes, size);
        if (!ZSTD_isError(result)) {
            g_string_truncate(out, result);
            return true;
        }
        if (declared != ZSTD_CONTENTSIZE_UNKNOWN || ZSTD_getErrorCode(result) != ZSTD_error_dstSize_tooSmall)
            return damaged(result, error);
        if (capacity == memory_limit(MEMORY_EXPANDED))
            return too_large(error);
    }
}
