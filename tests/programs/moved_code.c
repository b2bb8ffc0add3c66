/* Spins in two functions, after doing to its own file what the argument says:
 *
 *   delete   removes it, as an upgrade does
 *   move     moves all its code to anonymous memory, as is done to get huge pages
 *   memfd    the same, into a file with no name
 *   part     moves only the page that `near` starts in
 *
 * `far` has a section of its own, which the linker can be told to put in another segment. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE_ALIGNED __attribute__((noinline, aligned(4096)))

__attribute__((always_inline)) static inline void spin(clock_t duration)
{
    for (clock_t end = clock() + duration; clock() < end;)
        for (volatile int i = 0; i < 200000; i++)
            ;
}

PAGE_ALIGNED static void near(void)
{
    spin(CLOCKS_PER_SEC / 8);
}

PAGE_ALIGNED __attribute__((section(".far"))) static void far(void)
{
    spin(CLOCKS_PER_SEC / 10);
}

static void move(uintptr_t start, uintptr_t end, int fd)
{
    start -= start % getpagesize();
    size_t size = (end - start + getpagesize() - 1) / getpagesize() * getpagesize();
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        abort();
    void *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (copy == MAP_FAILED || mprotect(memcpy(copy, (void *)start, size), size, PROT_READ | PROT_EXEC) != 0 ||
        mremap(copy, size, size, MREMAP_FIXED | MREMAP_MAYMOVE, (void *)start) == MAP_FAILED)
        abort();
}

/* The program is the first to be listed. */
static int move_segments(struct dl_phdr_info *program, size_t size, void *to_file)
{
    (void)size;
    for (const ElfW(Phdr) *at = program->dlpi_phdr; at < program->dlpi_phdr + program->dlpi_phnum; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_X)
            move(program->dlpi_addr + at->p_vaddr, program->dlpi_addr + at->p_vaddr + at->p_memsz,
                 to_file ? memfd_create("code", 0) : -1);
    return 1;
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "delete") == 0)
        unlink(argv[0]);
    if (strcmp(what, "move") == 0 || strcmp(what, "memfd") == 0)
        dl_iterate_phdr(move_segments, strcmp(what, "memfd") == 0 ? argv : NULL);
    if (strcmp(what, "part") == 0)
        move((uintptr_t)near, (uintptr_t)near + 1, -1);
    near();
    far();
    return 0;
}
