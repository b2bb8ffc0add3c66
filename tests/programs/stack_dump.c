/* Writes its own image and stack to stdout, as tests/fuzz/collector_walker.c takes them. Its frames are of
 * several kinds, and none is a library's. */
#include <alloca.h>
#include <stdint.h>
#include <unistd.h>

#include "program.h"

extern const char __ehdr_start[], _end[]; /* NOLINT(bugprone-reserved-identifier) */
static char *stack_end;

KEPT void dump(int kind)
{
    char *record = __builtin_frame_address(0);
    char *sp = kind ? record + 2 * sizeof sp : record;
    uint64_t pc = (uintptr_t)(kind ? __builtin_return_address(0) : (void *)((char *)dump + 4));
    uint64_t image_bytes = (uint64_t)(_end - __ehdr_start);
    uint64_t layout[] = {(uintptr_t)__ehdr_start, image_bytes, (uintptr_t)sp,
                         *(uint64_t *)record,     pc,          (uint64_t)((char *)dump - __ehdr_start)};
    CHECK(write(1, layout, sizeof layout) > 0 && write(1, __ehdr_start, image_bytes) > 0 &&
          write(1, sp, (size_t)(stack_end - sp)) > 0);
}

KEPT void grows(int kind)
{
    *(volatile char *)alloca(32 + (size_t)kind) = 0;
    dump(kind);
    WORK();
}

/* Its rules are expressions. */
KEPT void realigns(int kind)
{
    _Alignas(64) volatile char aligned[64];
    aligned[0] = *(volatile char *)alloca(16 + (size_t)kind) = 0;
    grows(kind);
    (void)aligned[0];
}

KEPT void recurses(int kind, int depth)
{
    if (depth)
        recurses(kind, depth - 1);
    else
        realigns(kind);
    WORK();
}

int main(int argc, char **argv)
{
    stack_end = (char *)argv;
    recurses(argc - 1, 3);
}
