/* Has a collector report on a process whose shared memory is the input. That process is this one, and the
 * clock jumps, so that a few rounds cover several intervals. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector.h"
#include "record/recorder.h"
#include "report/collector.h"

#define FILE_BYTES (pool_segment_offset(6) + (size_t)getpagesize())
#define ROUND_NS (6 * SECOND_NS)

static uint64_t skipped_ns;
static upload_check *check_upload;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
void __wrap_event_sleep(uint64_t time_ns);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = __real_clock_gettime(clock, time);
    *time = clock_timespec(clock_ns_of(*time) + skipped_ns);
    return result;
}

void __wrap_event_sleep(uint64_t time_ns)
{
    skipped_ns += time_ns;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void require(bool holds)
{
    if (!holds)
        abort();
}

static uint32_t find(struct process *process, const struct image *image, const struct module_place *place)
{
    return modules_find_or_add(process->modules, place->image ? place->image : place->region.start, image);
}

/* Takes each 256 bytes for a function. */
static void look_up(struct module *module, struct symtab_query *queries, size_t count)
{
    (void)module;
    for (size_t i = 0; i < count; i++) {
        queries[i].function = queries[i].address & ~(uint64_t)0xff;
        queries[i].name = i % 2 ? strdup("function") : NULL;
    }
}

static void after_upload(struct collector *collector)
{
    const struct upload *upload = collector->queue.last;
    check_upload(upload->body, upload->size_bytes, (int64_t)(clock_read_ns(CLOCK_REALTIME) / MILLISECOND_NS));
}

static uint64_t own_cpu_ns(void)
{
    return 0;
}

static void *sleep_for_ever(void *tid)
{
    atomic_store((_Atomic pid_t *)tid, gettid());
    for (;;)
        pause();
    return NULL;
}

static pid_t sleeper(void)
{
    static _Atomic pid_t tid;
    pthread_t thread;
    require(tid || pthread_create(&thread, NULL, sleep_for_ever, &tid) == 0);
    while (!atomic_load(&tid))
        usleep(1000);
    return tid;
}

struct input {
    const struct memory_line *lines;
    size_t count;
    int file;
};

/* An offset past the pool stands for the page of brief children. */
static void write_phase(const struct input *input, unsigned phase)
{
    char *memory = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, input->file, 0);
    require(memory != MAP_FAILED);
    for (const struct memory_line *line = input->lines; line < input->lines + input->count; line++)
        if (line->phase % MEMORY_PHASES == phase)
            memcpy(memory + MIN(line->offset, pool_segment_offset(6)), line->words, sizeof line->words);
    munmap(memory, FILE_BYTES);
}

/* It is in the host's private memory, so the last lines of the input stand in for its frames. */
static const struct stack *shadow_stack_in(const struct input *input)
{
    static struct stack stack;
    stack.root = (struct frame *)input->lines;
    STORE_RELAXED(stack.top, stack.root + input->count * sizeof *input->lines / sizeof *stack.root - 1);
    return &stack;
}

static struct report *start_report(struct collector *collector, struct input *input)
{
    input->file = memfd_create("fuzzed", MFD_ALLOW_SEALING);
    require(ftruncate(input->file, (off_t)FILE_BYTES) == 0 &&
            fcntl(input->file, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    write_phase(input, 0);
    struct view view;
    struct process *process =
        process_create(getpid(), false, &collector->modules, &collector->config->settings);
    require(process && view_init_file(&view, input->file));
    process->is_in_other_namespace = input->lines->habits & HABIT_OTHER_NAMESPACE;
    process_set_view(process, &view);
    process->view.most_turn_ns = SECOND_NS / 20;
    struct shared_thread *newest = view_at(&process->view, view.shared->threads, sizeof *newest);
    if (newest && input->lines->habits & HABIT_SLEEPS) {
        newest->tid = sleeper();
        newest->stack = shadow_stack_in(input);
        tasks_open(&process->tasks);
    }
    return collector_add(collector, process);
}

static void run_round(struct collector *collector, struct report *report, const struct input *input,
                      unsigned phase)
{
    struct requests *requests = &report->process->view.shared->requests;
    if (input->lines->habits & HABIT_ASKS) {
        atomic_store(&requests->wanted, phase);
        atomic_fetch_add(&requests->flushes.asked, 1);
    }
    report_follow_changes(report, atomic_load(&requests->changes.asked));
    if (report_is_asked_to_flush(report))
        report_begin_flush(report, false);
    report_work(report);
    wall_poll(&collector->wall, (struct wall_pace){10 * MILLISECOND_NS, 10 * SECOND_NS});
    report_end_flush(report);
}

static void follow_process(struct collector *collector, struct input *input)
{
    struct report *report = start_report(collector, input);
    require(report);
    collector_restart(collector);
    for (unsigned phase = 0; phase < MEMORY_PHASES && !(input->lines->habits & HABIT_IS_BRIEF); phase++) {
        if (phase)
            write_phase(input, phase);
        run_round(collector, report, input, phase);
        skipped_ns += ROUND_NS;
    }
    report->process->end_ns = clock_now_ns();
    require(collector_end(collector, report, true, 0));
    close(input->file);
}

void fuzz_memory(const uint8_t *bytes, size_t size, upload_check *check)
{
    static const struct module_files files = {.find = find, .look_up = look_up};
    static const struct config config = {.settings = {.interval_ns = 10 * SECOND_NS,
                                                      .period_ns = 10 * MILLISECOND_NS,
                                                      .memory_bytes = 8 * MIB,
                                                      .service = "fuzzed"}};
    struct input input = {(const struct memory_line *)bytes, size / sizeof *input.lines, -1};
    if (!input.count)
        return;
    check_upload = check;
    skipped_ns = 0;
    this_thread.is_ignored = true;
    memory_budget_set(MIB);

    struct collector collector = COLLECTOR_WITH(&files, own_cpu_ns);
    collector.config = &config;
    collector.after_upload = after_upload;
    follow_process(&collector, &input);
    if (input.lines->habits & HABIT_IS_BRIEF)
        follow_process(&collector, &input);
    held_queue_due(&collector, UINT64_MAX);
    collector_deinit(&collector);
}
