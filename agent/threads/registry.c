#include "threads/registry.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/table.h"
#include "record/calls.h"
#include "record/hooks.h"

#define NO_KEY ((pthread_key_t)-1)
#define TELL_SOURCES(callback, ...)                                                                          \
    for (unsigned source = 0; source < MAX_SOURCES && registry.callbacks[source]; source++)                  \
        if (registry.callbacks[source]->callback)                                                            \
    registry.callbacks[source]->callback(__VA_ARGS__)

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
static atomic_uint unclaimed; /* entries; while there are none, a joining thread skips the search */

static void raise_flag(atomic_bool *flag)
{
    if (!atomic_exchange(flag, true))
        event_post(&recording.wakeup);
}

static void on_thread_exit(void *argument)
{
    struct host_thread *thread = argument;
    CRITICAL_SECTION(section);
    TELL_SOURCES(stop, thread);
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
}

bool registry_is_this_process(void)
{
    return getpid() == process_id;
}

void registry_set_recording(bool is_recording)
{
    atomic_store(&recording.is_on, is_recording);
    REGISTRY_EACH (thread) {
        if (thread->is_inherited)
            continue;
        if (!is_recording) {
            TELL_SOURCES(stop, thread);
        } else if (!LOAD_RELAXED(thread->has_exited)) {
            TELL_SOURCES(start, thread);
        }
        struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
        if (recorder)
            recorder_request(recorder, REQUEST_REFRESH);
    }
}

/* With no key, the thread's exit is noticed only at the next harvest, and its last name and time are lost. */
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
    if (atomic_load(&recording.is_on))
        TELL_SOURCES(start, thread);
    raise_flag(&registry.has_new_threads);
    return thread;
}

struct discovery {
    const struct host_thread *first; /* the head of the list when `known` was made */
    struct table known;
};

static void add_if_unknown(void *context, pid_t tid)
{
    const struct discovery *discovery = context;
    if (tid == registry.agent_tids[0] || tid == registry.agent_tids[1] ||
        table_find(&discovery->known, (uint64_t)tid) != TABLE_NONE)
        return;
    uint64_t cpu_ns = clock_thread_cpu_ns(tid);
    registry_lock();
    struct host_thread *thread = LOAD_RELAXED(registry.first);
    while (thread != discovery->first && thread->tid != tid)
        thread = LOAD_RELAXED(thread->next);
    thread = cpu_ns && thread == discovery->first ? host_thread_create() : NULL;
    if (thread) {
        host_thread_begin(thread, tid, cpu_ns);
        push(thread);
        TELL_SOURCES(start, thread);
        atomic_store(&registry.has_new_threads, true);
    }
    registry_unlock();
    if (thread)
        tasks_read_name(tid, thread->name);
}

void registry_discover(void)
{
    struct discovery discovery = {LOAD_ACQUIRE(registry.first), TABLE_OF(uint64_t)};
    const struct host_thread *thread = discovery.first;
    while (thread && (thread->is_inherited || table_find_or_add(&discovery.known, (uint64_t)thread->tid)))
        thread = LOAD_ACQUIRE(thread->next);
    if (!thread)
        tasks_list(add_if_unknown, &discovery);
    table_deinit(&discovery.known);
}

static struct recorder *attach(_Atomic uint64_t *losses, uint64_t weight)
{
    if (this_thread.attach_delay) {
        this_thread.attach_delay--;
        atomic_fetch_add(losses, weight);
        return NULL;
    }

    CRITICAL_SECTION(section);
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
    return section.active;
}

static bool answer_requests(struct recorder *recorder)
{
    /* A child of vfork leaves the requests to the thread that it has borrowed. */
    if (!registry_is_this_process())
        return true;
    CRITICAL_SECTION(section);
    unsigned requests = recorder_take_requests(recorder);
    bool is_recording = atomic_load(&recording.is_on);
    if (!is_recording) {
        STORE_RELEASE(recorder->stack.top, recorder->stack.root);
        section.active = NULL;
    }
    TELL_SOURCES(refresh, recorder, requests);
    recorder_relabel(recorder, this_thread.labels);
    if (requests & REQUEST_RENEW && !LOAD_ACQUIRE(recorder->retired) && recorder_renew(recorder))
        raise_flag(&registry.needs_sweep);
    return is_recording;
}

void registry_init(void)
{
    process_id = getpid();
    recording.attach = attach;
    recording.answer_requests = answer_requests;
    if (exit_key != NO_KEY || pthread_key_create(&exit_key, on_thread_exit) != 0)
        return;
    if (exit_key >= KEYS_THAT_NEED_NO_MALLOC) {
        pthread_key_delete(exit_key);
        exit_key = NO_KEY;
    }
}

HOOK int ember_label_set(const char *key, const char *value)
{
    int error = errno, result = labels_change(&this_thread.labels, key, value);
    errno = error;
    if (this_thread.registered)
        STORE_RELAXED(this_thread.registered->labels, this_thread.labels);
    else
        recorder_attach(&recording.lost_values, 0);
    if (this_thread.active)
        calls_relabel(this_thread.active, CALLER_SP());
    return result;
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

void registry_mark_exited(struct host_thread *thread, uint64_t cpu_ns, uint64_t wall_ns)
{
    if (LOAD_ACQUIRE(thread->has_exited))
        return;
    thread->last_cpu_ns = cpu_ns;
    thread->last_wall_ns = wall_ns;
    memcpy(thread->last_name, thread->name, sizeof thread->last_name);
    STORE_RELEASE(thread->has_exited, true);
    atomic_store(&registry.has_exited_threads, true);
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

void registry_release(struct host_thread *thread)
{
    if (!thread->is_inherited)
        TELL_SOURCES(remove, thread);
    host_thread_destroy(thread);
}

void registry_forget_unloaded(void)
{
    for (uint32_t number = 1; number < images_end(); number++) {
        struct image *image = image_get(number);
        if (!image || image_is_permanent(number) || !LOAD_RELAXED(image->has_nodes))
            continue;
        CRITICAL_SECTION(section);
        if (!image_is_loaded(number)) {
            STORE_RELAXED(image->has_nodes, false);
            registry_lock();
            REGISTRY_EACH_RECORDER (recorder)
                trie_mark_unloaded(LOAD_ACQUIRE(recorder->trie), number);
            registry_unlock();
        }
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
    recorder_request(recorder, REQUEST_REFRESH);
    return true;
}

void registry_after_fork(bool is_recording)
{
    CRITICAL_SECTION(section);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process_id = getpid();
    STORE_RELAXED(unclaimed, 0);
    STORE_RELAXED(recording.is_on, is_recording);
    STORE_RELAXED(recording.has_counts, false);
    STORE_RELAXED(registry.needs_sweep, true);
    STORE_RELAXED(registry.has_new_threads, true);
    STORE_RELAXED(recording.unplaced_calls, 0);
    STORE_RELAXED(recording.lost_timings, 0);
    STORE_RELAXED(recording.lost_values, 0);

    /* The others stay listed until the child's reporter frees them, which spares fork and exec. */
    struct host_thread *own = this_thread.registered;
    REGISTRY_EACH (thread)
        thread->is_inherited = thread != own;
    if (own) {
        /* An interrupted hook may still use a recorder, so one is left behind, never to be freed. */
        if (LOAD_RELAXED(own->recorder) && !adopt_recorder(LOAD_RELAXED(own->recorder)))
            STORE_RELAXED(own->recorder, section.active = NULL);
        host_thread_begin(own, gettid(), 0);
        sampler_after_fork(&own->sampler);
        memset(own->source_state, 0, sizeof own->source_state);
        TELL_SOURCES(after_fork, own);
        if (is_recording)
            TELL_SOURCES(start, own);
    } else if (is_recording) {
        registry_join(NULL);
    }
}
