#include "threads/registry.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "record/this_thread.h"
#include "sources/cpu/cpu_timer.h"
#include "sources/patch/stale_frames.h"

#define NO_KEY ((pthread_key_t)-1)

enum {
    KEYS_THAT_NEED_NO_MALLOC = 32, /* in glibc's pthread_setspecific */
    EXITS_PER_SWEEP = 32,
    ATTACH_DELAY_HOOKS = 4096,
};

struct thread_registry registry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key = NO_KEY;
static pid_t process_id;
static atomic_uint exits;
static atomic_uint unclaimed; /* members; while there are none, a thread need not search for its own */

static void raise_flag(atomic_bool *flag)
{
    if (!atomic_exchange(flag, true))
        event_post(&registry.wakeup);
}

static void on_thread_exit(void *argument)
{
    struct host_thread *thread = argument;
    struct critical_section section = critical_section_begin();
    cpu_timer_stop(&thread->sampler);
    struct recorder *recorder = LOAD_RELAXED(thread->recorder);
    if (recorder) {
        /* pthread_exit and cancellation leave frames behind, but nothing was thrown through them. */
        STORE_RELEASE(recorder->stack.top, recorder->stack.root);
        STORE_RELAXED(recorder->hook_sp, 0);
        STORE_RELAXED(recorder->buffers_in_use, 0);
    }

    prctl(PR_GET_NAME, thread->last_name);
    thread->last_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    thread->last_wall_ns = clock_now_ns();
    STORE_RELEASE(thread->has_exited, true);
    atomic_store(&registry.has_exited_threads, true);
    if (atomic_fetch_add(&exits, 1) % EXITS_PER_SWEEP == EXITS_PER_SWEEP - 1)
        raise_flag(&registry.needs_sweep);
    critical_section_end(&section);
}

void registry_init(void)
{
    process_id = getpid();
    if (exit_key != NO_KEY || pthread_key_create(&exit_key, on_thread_exit) != 0)
        return;
    if (exit_key >= KEYS_THAT_NEED_NO_MALLOC) {
        pthread_key_delete(exit_key);
        exit_key = NO_KEY;
    }
}

bool registry_is_this_process(void)
{
    return getpid() == process_id;
}

void registry_set_recording(bool is_recording)
{
    atomic_store(&registry.is_recording, is_recording);
    REGISTRY_EACH (thread) {
        if (thread->is_inherited)
            continue;
        if (!is_recording)
            cpu_timer_stop(&thread->sampler);
        else if (!LOAD_RELAXED(thread->has_exited))
            cpu_timer_start(&thread->sampler, thread->tid);
        struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
        if (recorder)
            recorder_request(recorder, REQUEST_REFRESH);
    }
}

/* With no key, a thread is found to have gone at the next harvest, less its name and last moments. */
UNSANITIZED void registry_claim(struct host_thread *thread)
{
    STORE_RELAXED(thread->is_claimed, true);
    atomic_fetch_sub(&unclaimed, 1);
    STORE_RELAXED(thread->labels, this_thread.labels);
    this_thread.registered = thread;
    if (exit_key != NO_KEY)
        pthread_setspecific(exit_key, thread);
}

static void push(struct host_thread *thread)
{
    atomic_fetch_add(&unclaimed, 1);
    STORE_RELAXED(thread->next, LOAD_RELAXED(registry.first));
    STORE_RELEASE(registry.first, thread);
}

static struct host_thread *find_unclaimed(pid_t tid)
{
    for (struct host_thread *thread = LOAD_RELAXED(unclaimed) ? LOAD_RELAXED(registry.first) : NULL; thread;
         thread = LOAD_RELAXED(thread->next))
        if (thread->tid == tid && !LOAD_RELAXED(thread->is_claimed) && !thread->is_inherited)
            return thread;
    return NULL;
}

struct host_thread *registry_join(struct host_thread *spare)
{
    if (this_thread.registered || !registry_is_this_process()) {
        host_thread_destroy(spare);
        return this_thread.registered;
    }

    pid_t tid = gettid();
    uint64_t cpu_ns = spare ? 0 : clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    registry_lock();
    struct host_thread *thread = find_unclaimed(tid);
    if (!thread && (thread = spare ? spare : host_thread_create())) {
        host_thread_begin(thread, tid, cpu_ns);
        push(thread);
    }
    if (thread)
        registry_claim(thread);
    registry_unlock();

    if (thread != spare)
        host_thread_destroy(spare);
    if (!thread)
        return NULL;
    host_thread_take_signal_stack(thread);
    if (atomic_load(&registry.is_recording))
        cpu_timer_start(&thread->sampler, tid);
    raise_flag(&registry.has_new_threads);
    return thread;
}

void registry_add_found(pid_t tid, const struct host_thread *first)
{
    uint64_t cpu_ns = clock_thread_cpu_ns(tid);
    registry_lock();
    struct host_thread *thread = LOAD_RELAXED(registry.first);
    while (thread != first && thread->tid != tid)
        thread = LOAD_RELAXED(thread->next);
    if (cpu_ns && thread == first && (thread = host_thread_create())) {
        host_thread_begin(thread, tid, cpu_ns);
        push(thread);
        cpu_timer_start(&thread->sampler, tid);
        atomic_store(&registry.has_new_threads, true);
    }
    registry_unlock();
}

struct recorder *registry_attach(_Atomic uint64_t *losses, uint64_t weight)
{
    if (this_thread.is_ignored || !LOAD_ACQUIRE(registry.is_recording))
        return NULL;
    if (this_thread.attach_delay) {
        this_thread.attach_delay--;
        atomic_fetch_add(losses, weight);
        return NULL;
    }

    struct critical_section section = critical_section_begin();
    struct host_thread *thread = registry_join(NULL);
    if (thread && !LOAD_RELAXED(thread->recorder) && registry_is_this_process())
        STORE_RELEASE(thread->recorder, recorder_create());
    section.active = thread ? LOAD_RELAXED(thread->recorder) : NULL;
    if (section.active) {
        recorder_request(section.active, REQUEST_REFRESH);
    } else {
        this_thread.attach_delay = ATTACH_DELAY_HOOKS;
        atomic_fetch_add(losses, weight);
    }
    critical_section_end(&section);
    return section.active;
}

bool registry_answer_requests(struct recorder *recorder)
{
    /* A child of vfork leaves the requests to the thread that it has borrowed. */
    if (!registry_is_this_process())
        return true;
    struct critical_section section = critical_section_begin();
    unsigned requests = recorder_take_requests(recorder);
    bool is_recording = atomic_load(&registry.is_recording);
    if (!is_recording) {
        STORE_RELEASE(recorder->stack.top, recorder->stack.root);
        section.active = NULL;
    }
    stale_frames_drop(recorder);
    recorder_relabel(recorder, this_thread.labels);
    if (requests & REQUEST_RESTART_METER)
        byte_sampler_restart(&recorder->sampler);
    if (requests & REQUEST_RENEW && !LOAD_ACQUIRE(recorder->retired) && recorder_renew(recorder))
        raise_flag(&registry.needs_sweep);
    critical_section_end(&section);
    return is_recording;
}

void registry_lock(void)
{
    pthread_mutex_lock(&lock);
}

void registry_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool registry_has_gone(const struct host_thread *thread)
{
    return thread->is_inherited || (tgkill(process_id, thread->tid, 0) != 0 && errno == ESRCH);
}

void registry_unlink(struct host_thread *_Atomic *link, struct host_thread *thread)
{
    registry_lock();
    /* If it was first, threads may since have pushed themselves in front of it. */
    while (LOAD_RELAXED(*link) != thread)
        link = &LOAD_RELAXED(*link)->next;
    STORE_RELEASE(*link, LOAD_RELAXED(thread->next));
    if (!LOAD_RELAXED(thread->is_claimed) && !thread->is_inherited)
        atomic_fetch_sub(&unclaimed, 1);
    registry_unlock();
}

void registry_forget_unloaded(void)
{
    for (uint32_t number = 1; number < images_end(); number++) {
        struct image *image = image_get(number);
        if (!image || image_is_permanent(number) || !LOAD_RELAXED(image->has_nodes))
            continue;
        struct critical_section section = critical_section_begin();
        if (!image_is_loaded(number)) {
            STORE_RELAXED(image->has_nodes, false);
            registry_lock();
            REGISTRY_EACH_RECORDER (recorder)
                trie_mark_unloaded(LOAD_ACQUIRE(recorder->trie), number);
            registry_unlock();
        }
        critical_section_end(&section);
    }
}

/* A fresh trie costs a few pages; marking every node of the old one as reported would copy them all. */
static bool adopt_recorder(struct recorder *recorder)
{
    if (stack_has_interrupted_hook(&recorder->stack) || LOAD_RELAXED(recorder->hook_sp))
        return false;
    struct trie *older = atomic_exchange(&recorder->retired, NULL);
    if (older)
        trie_destroy(older);
    if (!recorder_renew(recorder))
        return false;

    recorder->retired_inherited = true;
    for (struct frame *frame = recorder->stack.root; frame <= LOAD_RELAXED(recorder->stack.top); frame++)
        frame->flags &= (uint8_t)~FRAME_TIMED; /* The parent reports these calls. */
    recorder->has_unread_buffer = false;
    recorder->random ^= (uint64_t)process_id << 32;
    recorder->sampler = (struct byte_sampler){0};
    recorder_request(recorder, REQUEST_REFRESH);
    return true;
}

void registry_after_fork(bool is_recording)
{
    struct critical_section section = critical_section_begin();
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process_id = getpid();
    STORE_RELAXED(unclaimed, 0);
    STORE_RELAXED(registry.is_recording, is_recording);
    STORE_RELAXED(registry.has_counts, false);
    STORE_RELAXED(registry.needs_sweep, true);
    STORE_RELAXED(registry.has_new_threads, true);
    STORE_RELAXED(registry.unplaced_calls, 0);
    STORE_RELAXED(registry.lost_timings, 0);
    STORE_RELAXED(registry.lost_values, 0);

    /* The others stay listed until the child's reporter frees them, which spares fork and exec. */
    struct host_thread *own = this_thread.registered;
    REGISTRY_EACH (thread) {
        thread->is_inherited = thread != own;
        thread->is_greeted = false;
    }
    if (own) {
        /* An interrupted hook may still use a recorder, so one is left behind, never to be freed. */
        if (LOAD_RELAXED(own->recorder) && !adopt_recorder(LOAD_RELAXED(own->recorder)))
            STORE_RELAXED(own->recorder, section.active = NULL);
        own->watch = NULL;
        host_thread_begin(own, gettid(), 0);
        sampler_after_fork(&own->sampler);
        if (is_recording)
            cpu_timer_start(&own->sampler, own->tid);
    } else if (is_recording) {
        registry_join(NULL);
    }
    critical_section_end(&section);
}
