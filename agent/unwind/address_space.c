#include "unwind/address_space.h"

#include "unwind/cancellation.h"

struct address_space own_address_space;

static const struct image *find(struct address_space *space, uintptr_t address, struct mapping *mapping)
{
    (void)space;
    *mapping = images_find(address);
    return image_get(mapping->image);
}

static uintptr_t find_context_start(void)
{
    uintptr_t stack[64];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, NULL, 0);
    return machine_first_return_address(&context);
}

void own_address_space_init(void)
{
    static struct row_cache rows;
    own_address_space = (struct address_space){
        .find = find,
        .permanent_images = images_init(),
        .rows = &rows,
        .landmarks = {.main_stack_end = main_stack_end(), .context_start = find_context_start()},
    };
    cancellation_find_helpers(&own_address_space.landmarks);
}
