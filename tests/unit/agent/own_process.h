/* Gives a test's process shared memory, and a collector's view of it. */
#pragma once

#include <unistd.h>

#include "observe/process.h"
#include "record/recorder.h"
#include "unit.h"

static inline struct shared *share_own_process(void)
{
    static struct config config;
    memory_budget_set(64 * MIB);
    ck_assert(config_load(NULL, &config) && this_process_init());
    own_address_space_init();
    struct shared *shared = shared_create(-1, 0, &config.settings);
    ck_assert(shared);
    return shared;
}

static inline uint32_t find_own_module(struct process *process, const struct image *image,
                                       const struct module_place *place)
{
    return modules_find_or_add(process->modules, place->image, image);
}

static inline struct process *observe_own_process(void)
{
    static const struct module_files files = {.find = find_own_module};
    static struct modules modules;
    static struct process *process;
    struct view view;
    view_init_own(&view, share_own_process());
    modules = MODULES_WITH(&files);
    process = process_create(getpid(), true, &modules, LOAD_RELAXED(view.shared->requests.settings));
    process_set_view(process, &view);
    return process;
}
