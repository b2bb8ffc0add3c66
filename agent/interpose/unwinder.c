/* libgcc's unwinder finds each frame's rules through this function, whether it is linked statically or not.
 */
#include "elf/images.h"
#include "interpose/interpose.h"
#include "record/exceptions.h"
#include "record/hooks.h"

UNSANITIZED WRAPPER int _dl_find_object(void *address, struct dl_find_object *result)
{
    int status = NEXT(_dl_find_object)(address, result);
    if (status == 0)
        exceptions_note_lookup((uintptr_t)address, result, CALLER_SP());
    return status;
}

/* A sample that falls in a thrower is no throw. */
__attribute__((constructor(101))) static void bypass_wrapper(void)
{
    STORE_RELAXED(images_find_object, NEXT(_dl_find_object));
}

/* A wrapper alone would let the agent load on a glibc that has nothing to wrap. */
extern __typeof__(_dl_find_object) glibcs_find_object;
__asm__(".symver glibcs_find_object, _dl_find_object@GLIBC_2.35");
__attribute__((used, retain)) static __typeof__(_dl_find_object) *const needed_version = glibcs_find_object;
