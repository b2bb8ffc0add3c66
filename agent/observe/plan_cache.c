#include "observe/plan_cache.h"

#include <stdlib.h>
#include <string.h>

#include "observe/process.h"

#define MOST_BYTES (16 * MIB)

struct kept_plan {
    uint64_t function;
    struct plan *plan;
};

struct plan_cache {
    struct principal principal;
    uint64_t file;
    struct table plans;

    /* The last few processes that were found to have mapped that file, since finding out takes long. */
    struct user {
        pid_t pid;
        uint64_t start_ns;
    } users[64];
    size_t user_count;
};

static size_t kept_bytes; /* in all modules */

void plan_cache_destroy(struct plan_cache *cache)
{
    if (!cache)
        return;
    TABLE_EACH (struct kept_plan, kept, &cache->plans) {
        kept_bytes -= kept->plan->size_bytes;
        free(kept->plan);
    }
    table_deinit(&cache->plans);
    free(cache);
}

static bool has_user(const struct plan_cache *cache, const struct process *process)
{
    for (size_t i = 0; i < MIN(cache->user_count, ARRAY_LEN(cache->users)); i++)
        if (cache->users[i].pid == process->tasks.pid && cache->users[i].start_ns == process->start_ns)
            return true;
    return false;
}

struct plan_cache *plan_cache_open(struct process *process, uint32_t module)
{
    const struct module_planning *planning = process->modules->files->planning;
    struct plan_cache *cache = modules_get(process->modules, module)->plans;
    struct principal principal;
    if (!planning->principal_of || !planning->principal_of(process, &principal))
        return NULL;
    bool is_alike = cache && memcmp(&cache->principal, &principal, sizeof principal) == 0;
    if (is_alike && has_user(cache, process))
        return cache;
    uint64_t file = planning->file_of(process, module);
    if (!file)
        return NULL;
    if (!is_alike || cache->file != file) {
        plan_cache_destroy(cache);
        if (!(cache = modules_get(process->modules, module)->plans = malloc(sizeof *cache)))
            return NULL;
        *cache =
            (struct plan_cache){.principal = principal, .file = file, .plans = TABLE_OF(struct kept_plan)};
    }
    cache->users[cache->user_count++ % ARRAY_LEN(cache->users)] =
        (struct user){process->tasks.pid, process->start_ns};
    return cache;
}

const struct plan *plan_cache_find(const struct plan_cache *cache, uint32_t function)
{
    uint32_t row = cache ? table_find(&cache->plans, function) : TABLE_NONE;
    return row == TABLE_NONE ? NULL : ((const struct kept_plan *)table_row(&cache->plans, row))->plan;
}

void plan_cache_add(struct plan_cache *cache, const struct plan *plan)
{
    if (!cache || kept_bytes + plan->size_bytes > MOST_BYTES || plan_cache_find(cache, plan->function))
        return;
    struct plan *copy = malloc(plan->size_bytes);
    struct kept_plan *kept = copy ? table_find_or_add(&cache->plans, plan->function) : NULL;
    if (!kept)
        return free(copy);
    kept->plan = memcpy(copy, plan, plan->size_bytes);
    kept_bytes += plan->size_bytes;
}
