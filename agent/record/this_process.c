#include "record/this_process.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/gate.h"
#include "base/sanitizer.h"

static struct this_process not_set_up;
struct this_process *this_process = &not_set_up;

WRITTEN_AT_FORK struct pool shared_pool;
struct pool private_pool, wiped_pool = {.kind = POOL_WIPED};

/* Two threads may publish one image at once. */
static void publish_image(uint32_t number)
{
    struct shared *shared = shared_now();
    const struct image *image = image_get(number);
    if (!shared || !image)
        return;
    if (!LOAD_ACQUIRE(shared->images[number])) {
        size_t path_bytes = strlen(image->name) + 1;
        struct shared_image *copy = pool_alloc(&shared_pool, sizeof *copy + path_bytes);
        if (!copy)
            return;
        copy->image = *image;
        for (size_t i = 0; i < path_bytes; i++)
            ((volatile char *)copy->path)[i] = image->name[i];
        atomic_compare_exchange_strong(&shared->images[number], &(struct shared_image *){NULL}, copy);
    }
    STORE_RELAXED(LOAD_ACQUIRE(shared->images[number])->image.start, LOAD_RELAXED(image->start));
    for (uint32_t end = LOAD_RELAXED(shared->images_end); end <= number;)
        atomic_compare_exchange_weak(&shared->images_end, &end, number + 1);
    atomic_fetch_add(&shared->image_moves, 1);
}

static void disown(void)
{
    *this_process = (struct this_process){.start_ns = clock_now_in_child_ns()};
    STORE_RELAXED(this_process->pid, (pid_t)KERNEL(getpid));
}

bool this_process_init(void)
{
    struct this_process *wiped = this_process == &not_set_up ? pool_alloc(&wiped_pool, sizeof *wiped) : NULL;
    if (wiped) {
        this_process = wiped;
        images_on_move = publish_image;
        disown();
    }
    return this_process != &not_set_up;
}

bool this_process_is_current(void)
{
    /* With no way to ask, a child of vfork is taken for its parent. */
    long pid = KERNEL(getpid);
    return LOAD_RELAXED(this_process->pid) &&
           (pid < 0 ? !gate_own_filters().count : pid == LOAD_RELAXED(this_process->pid));
}

void this_process_leave_parent(bool keeps_copy)
{
    gate_leave_parent();
    (keeps_copy ? pool_abandon : pool_unmap)(&shared_pool);
    pool_forget_free_blocks(&wiped_pool);
    disown();
}

/* The settings that these replace stay, since the collector may be reading them. */
bool shared_set_settings(struct shared *shared, const struct settings *settings)
{
    const struct settings *last = LOAD_RELAXED(shared->requests.settings);
    if (last && settings_bytes(last) == settings_bytes(settings) &&
        !memcmp(last, settings, settings_bytes(last)))
        return true;
    struct settings *copy = pool_alloc(&shared_pool, settings_bytes(settings));
    if (copy)
        STORE_RELEASE(shared->requests.settings, copy_unseen(copy, settings, settings_bytes(settings)));
    return copy;
}

static bool map_first_segment(int file, uint64_t file_bytes)
{
    void *start =
        kernel_address(KERNEL(mmap, NULL, POOL_FIRST_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    if (!start)
        return false;
    /* A core dump would fill every hole in it. */
    KERNEL(madvise, start, POOL_FIRST_BYTES, MADV_DONTDUMP);
    shared_pool = (struct pool){.segments = {(uintptr_t)start}, .kind = POOL_FILE, .limit_bytes = file_bytes};
    return true;
}

struct shared *shared_create(int file, uint64_t file_bytes, const struct settings *settings)
{
    shared_pool = (struct pool){0};
    struct shared *shared =
        file < 0 || map_first_segment(file, file_bytes) ? pool_alloc(&shared_pool, sizeof *shared) : NULL;
    if (shared)
        shared_pool.directory = shared->segments;
    if (!shared || !shared_set_settings(shared, settings)) {
        pool_unmap(&shared_pool);
        return NULL;
    }
    for (size_t i = 0; i < THREAD_NAME_BYTES - 1 && program_invocation_short_name[i]; i++)
        shared->program_name[i] = program_invocation_short_name[i];
    shared->landmarks = own_address_space.landmarks;
    shared->reported_cpu_ns = this_process->start_cpu_ns;
    shared->reported_ns = this_process->start_ns;

    gate_watch(&shared->has_unknown_filter);

    /* From here on, whoever adds an image or a label publishes it too. */
    atomic_store(&this_process->shared, shared);
    for (uint32_t number = IMAGE_PROGRAM; number < images_end(); number++)
        publish_image(number);
    labels_publish_all();
    return shared;
}

void shared_destroy(void)
{
    atomic_store(&this_process->shared, NULL);
    pool_unmap(&shared_pool);
}

void shared_count_loss(enum loss loss, uint64_t weight)
{
    struct shared *shared = shared_now();
    if (shared && weight)
        atomic_fetch_add(&shared->losses[loss], weight);
}
