#include "observe/view.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

#define STEPS_PER_CHECK 1024

void view_init_own(struct view *view, struct shared *shared)
{
    *view = (struct view){.shared = shared, .count = 1, .segments = {{(uintptr_t)shared, (char *)shared}}};
}

/* Reading a file that has shrunk raises SIGBUS, as can reading one of huge pages. */
static bool is_sealed_memory(int file)
{
    struct statfs system;
    int seals = fcntl(file, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(file, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

static void *map(int file, uint64_t offset, size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, bytes, MADV_DONTFORK);
    return start;
}

bool view_init_file(struct view *view, int file)
{
    struct stat status;
    size_t page_bytes = (size_t)getpagesize();
    *view = (struct view){0};
    if (!is_sealed_memory(file) || fstat(file, &status) != 0 ||
        (size_t)status.st_size < POOL_FIRST_BYTES + page_bytes)
        return false;
    view->file_bytes = (size_t)status.st_size - page_bytes;
    if (!(view->shared = map(file, 0, POOL_FIRST_BYTES)))
        return false;
    view->segments[0].hosts = LOAD_ACQUIRE(view->shared->segments[0]);
    view->segments[view->count++].ours = (char *)view->shared;
    view->brief_children = map(file, view->file_bytes, page_bytes);
    return true;
}

void view_deinit(struct view *view)
{
    for (unsigned segment = 0; view->file_bytes && segment < view->count; segment++)
        munmap(view->segments[segment].ours, pool_segment_bytes(segment));
    if (view->brief_children)
        munmap(view->brief_children, (size_t)getpagesize());
    *view = (struct view){0};
}

/* Returns whether the host had mapped one more. */
static bool add_segment(struct view *view)
{
    unsigned segment = view->count;
    uintptr_t hosts = segment && segment < POOL_SEGMENTS ? LOAD_ACQUIRE(view->shared->segments[segment]) : 0;
    if (!hosts || (view->file_bytes && pool_segment_offset(segment + 1) > view->file_bytes))
        return false;
    if (view->most_bytes && pool_segment_offset(segment + 1) > view->most_bytes) {
        view_note_trouble(view, VIEW_TOO_LARGE);
        return false;
    }
    char *ours =
        view->file_bytes ? pool_map_following(view->segments[segment - 1].ours, segment) : (char *)hosts;
    view->segments[segment].hosts = hosts;
    view->segments[segment].ours = ours;
    view->count += ours != NULL;
    return ours;
}

/* Time in which another view has been busy is not this one's. */
static NOINLINE void check_time(struct view *view)
{
    static const struct view *last;
    uint64_t cpu_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    if (last != view || !view->turn_start_cpu_ns)
        view->turn_start_cpu_ns = cpu_ns;
    last = view;
    if (cpu_ns - view->turn_start_cpu_ns > view->most_turn_ns)
        view_note_trouble(view, VIEW_CORRUPT);
}

void *view_at(struct view *view, const volatile void *hosts, size_t bytes)
{
    if (++view->steps % STEPS_PER_CHECK == 0 && view->most_turn_ns)
        check_time(view);
    if (!hosts || view->trouble >= VIEW_CORRUPT || bytes > (size_t)1 << POOL_LARGEST_BITS)
        return NULL;
    for (unsigned segment = 0; segment < view->count || add_segment(view); segment++) {
        uintptr_t offset = (uintptr_t)hosts - view->segments[segment].hosts;
        if (offset < pool_segment_bytes(segment))
            return bytes <= pool_segment_bytes(segment) - offset && offset % sizeof(uint64_t) == 0
                       ? view->segments[segment].ours + offset
                       : NULL;
    }
    return NULL;
}

void view_copy_text(const struct view *view, const char *ours, char *text, size_t size)
{
    size_t most = 0, length = 0;
    for (unsigned segment = 0; segment < view->count; segment++) {
        uintptr_t offset = (uintptr_t)ours - (uintptr_t)view->segments[segment].ours;
        if (offset < pool_segment_bytes(segment))
            most = MIN(size - 1, pool_segment_bytes(segment) - offset);
    }
    while (length < most && (text[length] = ((const volatile char *)ours)[length]))
        length++;
    text[length] = '\0';
}

size_t view_most_blocks(struct view *view)
{
    while (view->trouble < VIEW_CORRUPT && add_segment(view))
        continue;
    return pool_segment_offset(view->count) >> POOL_SMALLEST_BITS;
}
