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
