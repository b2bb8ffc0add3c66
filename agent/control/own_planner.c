#include "control/own_planner.h"

#include "base/fork_lock.h"
#include "elf/images.h"
#include "observe/planner_library.h"
#include "observe/plans.h"
#include "send/libcurl.h"

static const struct planner *planner;

/* A program that has the static agent may be in a folder that anyone can write to. */
const char *own_planner_load(void)
{
    const char *failure = NULL;
    if (planner)
        return NULL;
    if (libcurl_root_has_changed())
        return "the planner cannot be loaded, because the process has changed its root folder";
    bool is_in_program = images_find((uintptr_t)own_planner_load).image == IMAGE_PROGRAM;
    fork_lock_enter();
    planner = planner_library_load(is_in_program ? NULL : ".", &failure);
    fork_lock_leave();
    return failure;
}

/* The agent's own way to read knows the system calls that the host forbids, and shows that the reporter is
 * not stuck. */
static bool read_as_agent(struct elf_source source, void *buffer, size_t bytes, uint64_t offset)
{
    source.read = NULL;
    return elf_source_read(source, buffer, bytes, offset);
}

const char *own_planner_ask(const struct elf_source files[PLANNER_FILES],
                            const struct planner_request *request, struct planner_bytes *reply)
{
    const char *failure = own_planner_load();
    if (failure)
        return failure;
    if (!elf_source_exists(files[PLANNER_FILE]))
        return PLANS_NO_FILE;
    struct elf_source sources[PLANNER_FILES];
    for (size_t i = 0; i < PLANNER_FILES; i++) {
        sources[i] = files[i];
        sources[i].read = read_as_agent;
    }
    return planner->answer(sources, request, reply) ? NULL : PLANS_NO_MEMORY;
}
