#include "base/zstd_contexts.h"

#include <glib.h>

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
