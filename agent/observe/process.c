#include "observe/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "observe/threads.h"

/* A host may ask for this much memory whatever the launcher's setting is. A view's limits grow from there. */
#define GRANTED_MEMORY_BYTES (256 * MIB)
#define GRANTED_TURN_NS (4 * SECOND_NS)
/* Segments double, and a free block serves only its own size. */
#define MAPPED_PER_GRANTED 4
/* A first sample weighs a whole period, and clocks are not all read at once. */
#define TIME_SLACK_NS (2 * SECOND_NS)
/* Until the collector has noticed the next program. A signal handler might jump out of an exec that fails. */
#define LONGEST_EXEC_NS (3 * SECOND_NS)

static struct settings *copy_settings(const struct settings *settings)
{
    struct settings *copy = malloc(settings_bytes(settings));
    return copy ? memcpy(copy, settings, settings_bytes(settings)) : NULL;
}

struct process *process_create(pid_t pid, bool is_self, struct modules *modules,
                               const struct settings *settings)
{
    struct process *process = malloc(sizeof *process);
    if (!process)
        return NULL;
    *process = (struct process){
        .tasks = {.pid = pid, .is_self = is_self, .folder = -1},
        .modules = modules,
        .settings = copy_settings(settings),
        .most_memory_bytes = is_self ? SIZE_MAX : MAX(settings->memory_bytes, GRANTED_MEMORY_BYTES),
        .finder = thread_finder_create(),
        .start_ns = clock_now_ns(),
    };
    loaded_code_init(&process->code, process);
    if (process->settings && process->finder)
        return process;
    process_destroy(process);
    return NULL;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    thread_finder_destroy(process->finder);
    label_texts_deinit(&process->labels);
    loaded_code_deinit(&process->code);
    view_deinit(&process->view);
    tasks_close(&process->tasks);
    free(process->module_of_image);
    free(process->settings);
    free(process);
}

void process_set_view(struct process *process, const struct view *view)
{
    process->view = *view;
    if (!process->tasks.is_self) {
        process->view.most_bytes = process->most_memory_bytes * MAPPED_PER_GRANTED;
        process->view.most_turn_ns = process->most_memory_bytes / GRANTED_MEMORY_BYTES * GRANTED_TURN_NS;
    }
    process->code.space.landmarks = view->shared->landmarks;
    if (!process->is_attached)
        view_copy_text(view, view->shared->program_name, process->name, sizeof process->name);
    process_follow_settings(process);
}

bool process_follow_settings(struct process *process)
{
    struct view *view = &process->view;
    const struct settings *hosts = view->shared ? LOAD_ACQUIRE(view->shared->requests.settings) : NULL;
    if (hosts == process->hosts_settings || process->is_attached)
        return false;
    process->hosts_settings = hosts;
    const volatile struct settings *head = view_at(view, hosts, offsetof(struct settings, labels));
    struct settings read;
    unsigned label_count = read.label_count = head ? head->label_count : 0;
    unsigned pins_bytes = read.pins_bytes = head ? head->pins_bytes : 0;
    if (!head || label_count > SETTING_MAX_LABELS || pins_bytes > SETTING_MAX_PINS_BYTES ||
        !view_at(view, hosts, settings_bytes(&read)))
        return false;
    memcpy(&read, (const void *)head, settings_bytes(&read));
    SIGNAL_FENCE();
    read.label_count = label_count;
    read.pins_bytes = pins_bytes;
    read.memory_bytes = MIN(read.memory_bytes, process->most_memory_bytes);
    struct settings *copy = settings_are_valid(&read) ? copy_settings(&read) : NULL;
    if (copy) {
        free(process->settings);
        process->settings = copy;
    }
    return copy;
}

static const struct shared_image *shared_image_of(struct process *process, uint32_t number)
{
    struct shared *shared = process->view.shared;
    return shared && number && number < IMAGES_MAX
               ? VIEW_OF(&process->view, LOAD_ACQUIRE(shared->images[number]))
               : NULL;
}

static uint32_t images_so_far(const struct process *process)
{
    uint32_t end = process->view.shared ? LOAD_ACQUIRE(process->view.shared->images_end) : 0;
    return MIN(end, IMAGES_MAX);
}

bool process_read_image(struct process *process, uint32_t number, struct image *image, char path[PATH_MAX])
{
    const struct shared_image *shared = shared_image_of(process, number);
    if (!shared)
        return false;
    *image = shared->image;
    SIGNAL_FENCE();
    view_copy_text(&process->view, shared->path, path, PATH_MAX);
    return image->fingerprint_bytes <= FINGERPRINT_BYTES;
}

bool process_set_module(struct process *process, uint32_t image, uint32_t module)
{
    if (image >= process->images_end) {
        uint32_t end = roundup(image + 1, 16U),
                 *grown = realloc(process->module_of_image, end * sizeof *grown);
        if (!grown)
            return false;
        memset(grown + process->images_end, 0, (end - process->images_end) * sizeof *grown);
        process->module_of_image = grown;
        process->images_end = end;
    }
    process->module_of_image[image] = module;
    return true;
}

static uint32_t find_module(struct process *process, uint32_t number)
{
    struct image image;
    char path[PATH_MAX];
    if (!process_read_image(process, number, &image, path))
        return IMAGE_NONE;
    struct module_place place = {number, {.start = LOAD_RELAXED(image.start), .path = path}};
    uint32_t module = process->modules->files->find(process, &image, &place);
    return process_set_module(process, number, module) ? module : IMAGE_NONE;
}

uint32_t process_module(struct process *process, uint32_t image)
{
    uint32_t known = image < process->images_end ? process->module_of_image[image] : IMAGE_NONE;
    return known || !image ? known : find_module(process, image);
}

void process_follow_images(struct process *process)
{
    for (uint32_t end = images_so_far(process); process->images_followed < end;)
        process_module(process, process->images_followed++);
    if (process->view.shared)
        process->program = process_module(process, IMAGE_PROGRAM);
}

uint32_t process_module_at(struct process *process, uintptr_t start, const struct image *image)
{
    for (uint32_t number = images_so_far(process); number-- > IMAGE_PROGRAM;) {
        const struct shared_image *shared = shared_image_of(process, number);
        uint32_t module =
            shared && LOAD_RELAXED(shared->image.start) == start ? process_module(process, number) : 0;
        if (module &&
            image_has_fingerprint(&modules_get(process->modules, module)->image, image->fingerprint))
            return module;
    }
    return IMAGE_NONE;
}

static struct mapping recall(struct process *process, uintptr_t address)
{
    for (uint32_t number = images_so_far(process); number-- > IMAGE_PROGRAM;) {
        const struct shared_image *shared = shared_image_of(process, number);
        uintptr_t start = shared ? LOAD_RELAXED(shared->image.start) : 0;
        uint32_t module =
            start && address - start < shared->image.size_bytes ? process_module(process, number) : 0;
        if (module)
            return (struct mapping){module, start, start + shared->image.size_bytes};
    }
    return (struct mapping){0};
}

struct mapping process_locate(struct process *process, uintptr_t address)
{
    struct mapping mapping = {0};
    pid_t tid = threads_any_tid(process);
    struct address_space *space = tid ? loaded_code_enter(&process->code, tid) : NULL;
    return space && space->find(space, address, &mapping) ? mapping : recall(process, address);
}

void process_each_module(struct process *process, module_visit *visit, void *context)
{
    for (uint32_t number = IMAGE_PROGRAM; number < process->images_end; number++) {
        const struct shared_image *shared =
            process->module_of_image[number] ? shared_image_of(process, number) : NULL;
        if (shared)
            visit(context, process->module_of_image[number], LOAD_RELAXED(shared->image.start));
    }
    loaded_code_each_module(&process->code, visit, context);
}

void process_forget_module(struct process *process, uint32_t module)
{
    for (uint32_t number = IMAGE_PROGRAM; number < process->images_end; number++)
        if (process->module_of_image[number] == module)
            process->module_of_image[number] = IMAGE_NONE;
    loaded_code_forget_module(&process->code, module);
}

/* A walk may be under way, and keeps its thread. Finding another means going through them all. */
bool process_read_memory(struct process *process, void *to, uintptr_t address, size_t bytes)
{
    struct loaded_code *code = &process->code;
    loaded_code_aim(code, code->tid ? code->tid : process->tasks.pid);
    if (code->memory.copy(&code->memory, to, address, bytes))
        return true;
    if (errno != ESRCH)
        return false;
    loaded_code_aim(code, threads_any_tid(process));
    return code->memory.copy(&code->memory, to, address, bytes);
}

bool process_has_unloaded(struct process *process, const struct image *image, uintptr_t start)
{
    uint8_t fingerprint[FINGERPRINT_BYTES];
    if (!start)
        return true;
    return process_read_memory(process, fingerprint, start + image->fingerprint_offset,
                               image->fingerprint_bytes)
               ? !image_has_fingerprint(image, fingerprint)
               : errno == EFAULT;
}

void process_ask(struct process *process, enum chore chore)
{
    if (!process->view.shared)
        return;
    atomic_fetch_or(&process->view.shared->chores, chore);
    if (process->do_chores)
        process->do_chores();
}

bool process_is_in_exec(const struct process *process)
{
    const struct shared *shared = process->view.shared;
    return shared && LOAD_ACQUIRE(shared->is_in_exec) &&
           clock_now_ns() - LOAD_RELAXED(shared->last_ns) < LONGEST_EXEC_NS;
}

uint64_t process_cpu_ns(const struct process *process)
{
    if (process->end_ns || process_is_in_exec(process))
        return process->view.shared ? LOAD_RELAXED(process->view.shared->last_cpu_ns) : 0;
    return clock_cpu_ns(process->tasks.is_self ? CLOCK_PROCESS_CPUTIME_ID
                                               : clock_of_process(process->tasks.pid));
}

static bool is_told_its_time(const struct process *process)
{
    return !process->tasks.is_self && process->view.shared;
}

uint64_t process_most_thread_ns(const struct process *process)
{
    return is_told_its_time(process) ? clock_now_ns() - process->start_ns + TIME_SLACK_NS : UINT64_MAX;
}

uint64_t process_most_cpu_ns(const struct process *process, uint64_t since_ns)
{
    static uint64_t processors;
    if (!is_told_its_time(process))
        return UINT64_MAX;
    processors = processors ? processors : (uint64_t)get_nprocs_conf();
    return (clock_now_ns() - since_ns + TIME_SLACK_NS) * processors;
}
