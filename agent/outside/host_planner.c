#include "outside/host_planner.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "observe/plans.h"
#include "observe/threads.h"
#include "outside/closer.h"
#include "outside/member.h"
#include "outside/module_search.h"
#include "outside/parser.h"
#include "outside/planner_child.h"
#include "outside/rights.h"

/* All the functions of a very large library take some seconds. */
static struct parser child = {.name = PLANNER_CHILD_NAME, .patience.full_ns = 30 * SECOND_NS};
static struct principal served;
static bool has_served;

static bool read_principal(int folder, struct principal *principal)
{
    struct rights rights;
    struct stat mounts;
    if (!rights_read(folder, &rights))
        return false;
    bool has_mounts = fstatat(folder, "ns/mnt", &mounts, 0) == 0;
    *principal = (struct principal){rights.user, rights.effective_user, has_mounts ? mounts.st_ino : 0};
    return true;
}

static void reserve_child_for(struct principal principal)
{
    if (has_served && memcmp(&served, &principal, sizeof principal) != 0)
        parser_stop(&child);
    served = principal;
    has_served = true;
}

static bool exchange(const int files[PLANNER_FILES], struct planner_bytes request,
                     struct planner_bytes *reply)
{
    struct planner_envelope envelope = {request.size_bytes, 0};
    int sent[PLANNER_FILES];
    size_t count = 0;
    for (size_t i = 0; i < PLANNER_FILES; i++) {
        if (files[i] >= 0) {
            sent[count++] = files[i];
            envelope.files |= 1U << i;
        }
    }
    uint64_t size_bytes = 0;
    void *bytes = NULL;
    bool is_done = parser_begin(&child, &envelope, sizeof envelope, sent, count) &&
                   parser_send(&child, request.start, request.size_bytes) &&
                   parser_receive(&child, &size_bytes, sizeof size_bytes) &&
                   size_bytes <= PLANNER_MOST_REPLY_BYTES && (bytes = malloc(size_bytes + 1)) &&
                   parser_receive(&child, bytes, size_bytes);
    parser_end(&child, !is_done);
    if (is_done)
        *reply = (struct planner_bytes){bytes, size_bytes};
    else
        free(bytes);
    return is_done;
}

struct locating {
    struct process *process;
    uint32_t module;
    uintptr_t start;
};

static void note_start(void *context, uint32_t module, uintptr_t start)
{
    struct locating *locating = context;
    if (module == locating->module &&
        (!locating->start ||
         !process_has_unloaded(locating->process, &modules_get(locating->process->modules, module)->image,
                               start)))
        locating->start = start;
}

static bool find_files(struct process *process, int folder, uint32_t number, struct search_result *found)
{
    const struct member *member = process->owner;
    struct locating locating = {process, number, 0};
    process_each_module(process, note_start, &locating);
    const struct module *module = modules_get(process->modules, number);
    struct module_place place = {.region = {.start = locating.start, .path = ""}};
    struct search_request request = {member->pid,    folder, member->root,
                                     &module->image, &place, fcntl(module->file, F_DUPFD_CLOEXEC, 0)};
    return module_search_exact(&request, found) && found->file >= 0;
}

/* Once the main thread has exited, only another's folder shows what the process has mapped. */
static int open_live_folder(const struct process *process)
{
    char name[32] = ".";
    if (tasks_main_has_exited(&process->tasks))
        snprintf(name, sizeof name, "task/%d", threads_any_tid(process));
    return openat(process->tasks.folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void close_found(const struct search_result *found)
{
    closer_take(found->file);
    closer_take(found->debug_file);
    closer_take(found->supplement);
}

/* Code that has gone needs no plans, and that is no failure. */
static const char *ask(struct process *process, uint32_t module, struct planner_bytes request,
                       struct planner_bytes *reply)
{
    struct search_result found = {.file = -1, .debug_file = -1, .supplement = -1};
    struct principal principal;
    const char *failure = NULL;
    int folder = open_live_folder(process);
    if (folder >= 0 && read_principal(folder, &principal)) {
        reserve_child_for(principal);
        parser_start(&child);
        if (!find_files(process, folder, module, &found))
            failure = found.has_gone ? NULL : PLANS_NO_FILE;
        else if (!exchange((int[PLANNER_FILES]){found.file, found.debug_file, found.supplement}, request,
                           reply))
            failure = "the planner has failed, or has taken too long";
    } else if (errno != ESRCH && errno != ENOENT) {
        failure = "its process cannot be seen in /proc";
    }
    if (folder >= 0)
        close(folder);
    close_found(&found);
    return failure;
}

static void prepare(void)
{
    parser_start(&child);
}

static const char *path_of(const struct module *module)
{
    return module->path;
}

static bool principal_of(const struct process *process, struct principal *principal)
{
    return read_principal(process->tasks.folder, principal);
}

static uint64_t file_of(struct process *process, uint32_t module)
{
    struct search_result found = {.file = -1, .debug_file = -1, .supplement = -1};
    bool is_found = find_files(process, process->tasks.folder, module, &found);
    close_found(&found);
    return is_found ? found.file_id : 0;
}

const struct module_planning host_planning = {prepare, path_of, ask, principal_of, file_of};

void host_planner_stop(void)
{
    parser_stop(&child);
}
