#include "control/locked_memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/maps.h"
#include "elf/dynamic.h"
#include "elf/versions.h"
#include "record/this_process.h"
#include "threads/signal_stack.h"

#define MAX_LIBRARIES 8

struct span {
    uintptr_t start, end;
};

struct survey {
    struct span own[4 * POOL_SEGMENTS + MAX_LIBRARIES];
    size_t own_count;
    uint64_t hosts_bytes;
    bool locks;
    int lock_flags;
};

static void add_own(struct survey *survey, uintptr_t start, uintptr_t end)
{
    if (start && survey->own_count < ARRAY_LEN(survey->own))
        survey->own[survey->own_count++] = (struct span){start, roundup(end, (uintptr_t)getpagesize())};
}

static bool is_agents_library(const struct link_map *file)
{
    return strncmp(basename(file->l_name), "libemberline", strlen("libemberline")) == 0;
}

static bool needs(const struct link_map *file, const struct link_map *library)
{
    const char *name;
    for (size_t i = 0; (name = versions_library(file, i)); i++)
        if (strcmp(name, basename(library->l_name)) == 0)
            return true;
    return false;
}

static bool is_only_for_agent(const struct link_map *library)
{
    bool is_needed = false;
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next) {
        if (needs(file, library) && !is_agents_library(file))
            return false;
        is_needed |= needs(file, library);
    }
    return is_needed;
}

/* Under the loader's lock, which is all that it is called for. */
static int add_libraries(struct dl_phdr_info *unused, size_t size, void *survey)
{
    (void)unused, (void)size;
    struct dl_find_object found;
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next)
        if ((is_agents_library(file) || is_only_for_agent(file)) && _dl_find_object(file->l_ld, &found) == 0)
            add_own(survey, (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end);
    return 1;
}

static void find_own(struct survey *survey)
{
    const struct pool *const pools[] = {&shared_pool, &private_pool, &wiped_pool, &signal_stack_pool};
    for (size_t i = 0; i < ARRAY_LEN(pools); i++) {
        for (unsigned segment = 0; segment < POOL_SEGMENTS; segment++) {
            uintptr_t start = LOAD_RELAXED(pools[i]->segments[segment]);
            add_own(survey, start, start + pool_segment_bytes(segment));
        }
    }
    dl_iterate_phdr(add_libraries, survey);
}

/* The kernel joins neighbours that are alike, so a region may be partly the agent's. */
static void visit_hosts_parts(void *context, struct region region)
{
    struct survey *survey = context;
    while (region.start < region.end) {
        struct span next = {region.end, region.end};
        for (const struct span *own = survey->own; own < survey->own + survey->own_count; own++)
            if (own->end > region.start && own->start < next.start)
                next = *own;
        size_t bytes = next.start - MIN(next.start, region.start);
        survey->hosts_bytes += bytes;
        if (survey->locks && bytes)
            KERNEL(mlock2, region.start, bytes, survey->lock_flags);
        region.start = next.end;
    }
}

/* Returns false if they exceed the limit by themselves. */
static bool lock_hosts_parts(struct survey *survey, int flags, uint64_t limit_bytes)
{
    if (maps_each(visit_hosts_parts, survey) != 0 || survey->hosts_bytes > limit_bytes ||
        KERNEL(mlock2, 0, 0, 0) != 0)
        return false;
    survey->locks = true;
    survey->lock_flags = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0;
    return maps_each(visit_hosts_parts, survey) == 0;
}

int locked_memory_lock_all(int (*lock_all)(int flags), int flags)
{
    int hosts_error = errno, result = lock_all(flags);
    uint64_t limit_bytes = kernel_limit(RLIMIT_MEMLOCK);
    if (result == 0 ? limit_bytes == UINT64_MAX || KERNEL(geteuid) == 0 : errno != ENOMEM)
        return result;
    struct survey survey = {0};
    find_own(&survey);
    if (result != 0 && lock_hosts_parts(&survey, flags, limit_bytes)) {
        errno = hosts_error;
        result = flags & MCL_FUTURE ? lock_all(flags & ~MCL_CURRENT) : 0;
    }
    for (size_t i = 0; i < survey.own_count; i++)
        KERNEL(munlock, survey.own[i].start, survey.own[i].end - survey.own[i].start);
    STORE_RELAXED(pool_unlocks_segments, flags & MCL_FUTURE);
    return result;
}
