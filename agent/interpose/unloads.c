/* Keeps a library's name, and its counts, apart from those of the next one at the same address. */
#include <errno.h>
#include <link.h>

#include "interpose/next.h"
#include "threads/registry.h"

WRAPPER int dlclose(void *library)
{
    /* It may so far be known only as the target of a pointer. A handle is the loader's own record. */
    int error = errno;
    if (LOAD_RELAXED(registry.is_recording) && LOAD_RELAXED(registry.has_counts))
        images_find((uintptr_t)((const struct link_map *)library)->l_ld);
    errno = error;

    int result = NEXT(dlclose)(library);
    registry_forget_unloaded();
    return result;
}
