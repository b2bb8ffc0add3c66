#include "base/memory_reader.h"

#include <sys/uio.h>

#include "base/kernel.h"

#define SMALLEST_PAGE_BYTES (4 * KIB)
#define RED_ZONE_BYTES 128 /* below the stack pointer, where an epilogue leaves saved registers */
/* A stack pointer further below the known part than this is taken to be on another stack. */
#define LONGEST_REACH_BYTES (8 * MIB)

static atomic_bool kernel_will_not_copy;

/* The kernel reads the set before it looks at the first argument, which is invalid. */
static long probe(uintptr_t address)
{
    uintptr_t page = address & ~(SMALLEST_PAGE_BYTES - 1);
    return page ? KERNEL(rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) : -EFAULT;
}

static bool is_mapped(uintptr_t address)
{
    return probe(address) == -EINVAL;
}

bool memory_copy(void *to, uintptr_t address, size_t bytes)
{
    if (!LOAD_RELAXED(kernel_will_not_copy)) {
        /* By thread id, since the main thread may have exited. */
        struct iovec local = {to, bytes}, remote = {(void *)address, bytes};
        long copied = KERNEL(process_vm_readv, KERNEL(gettid), &local, 1, &remote, 1);
        if (copied != -ENOSYS && copied != -EPERM)
            return copied == (long)bytes;
        STORE_RELAXED(kernel_will_not_copy, true);
    }

    /* In a sandbox or an emulator, looking before reading is the next best thing. */
    for (size_t i = 0; i < bytes; i++) {
        if ((!i || (address + i) % SMALLEST_PAGE_BYTES == 0) && !is_mapped(address + i))
            return false;
        ((uint8_t *)to)[i] = *(const volatile uint8_t *)(address + i);
    }
    return true;
}

bool reader_fetch(struct memory_reader *reader, uintptr_t address, size_t bytes)
{
    size_t rest_of_page = SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES;
    size_t wanted = MAX(bytes, MIN(reader->window_bytes, rest_of_page));
    bool is_read = wanted <= reader->window_bytes &&
                   (reader->foreign ? reader->foreign->copy(reader->foreign, reader->window, address, wanted)
                                    : memory_copy(reader->window, address, wanted));
    reader->window_start = address;
    reader->window_end = is_read ? address + wanted : address;
    return is_read;
}

struct known_stack known_stack_of_main(void)
{
    return (struct known_stack){main_stack_end(), main_stack_end(), true};
}

static void grow(struct known_stack *stack, uintptr_t sp, bool needs_proof)
{
    while (stack->may_grow && sp < stack->start && stack->start - sp <= LONGEST_REACH_BYTES) {
        uintptr_t page = (stack->start - 1) & ~(SMALLEST_PAGE_BYTES - 1);
        if ((stack->may_grow = needs_proof ? is_mapped(page) : probe(page) != -EFAULT))
            stack->start = page;
    }
}

bool known_stack_may_reach(struct known_stack *stack, uintptr_t sp)
{
    grow(stack, sp, false);
    return sp >= stack->start;
}

bool known_stack_may_hold(const struct known_stack *stack, uintptr_t sp)
{
    return sp < stack->end &&
           (sp >= stack->start || (stack->may_grow && stack->start - sp <= LONGEST_REACH_BYTES));
}

void reader_own_stack(struct memory_reader *reader, struct known_stack *stack, uintptr_t sp)
{
    /* The kernel keeps a gap below the main stack, so whatever adjoins it is part of it. */
    grow(stack, sp, true);
    if (sp >= stack->start && sp < stack->end)
        reader_reset(reader, MAX(stack->start, sp - RED_ZONE_BYTES), stack->end);
    else
        reader_reset(reader, 0, 0);
}
