#include "threads/registry.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/calls.h"
#include "record/fibers.h"
#include "record/hooks.h"
#include "record/switches.h"
#include "threads/brief_threads.h"
#include "threads/chores.h"
#include "threads/shared_threads.h"
#include "threads/signal_stack.h"

#define NO_KEY ((pthread_key_t)-1)
#define TELL_SOURCES(callback, ...)                                                                          \
    for (unsigned source = 0; source < MAX_SOURCES && registry.callbacks[source]; source++)                  \
        if (registry.callbacks[source]->callback)                                                            \
    registry.callbacks[source]->callback(__VA_ARGS__)

enum {
    KEYS_THAT_NEED_NO_MALLOC = 32, /* in glibc's pthread_setspecific */
    ATTACH_DELAY_HOOKS = 4096,
};

WRITTEN_AT_FORK struct thread_registry registry;

static pthread_key_t exit_key = NO_KEY;
WRITTEN_AT_FORK static atomic_uint
    unclaimed; /* entries; while there are none, a joining thread skips the search */

static void note_clock(struct host_thread *thread, uint64_t now_ns)
{
    STORE_RELAXED(thread->shared->last_cpu_ns, clock_thread_cpu_ns(thread->tid));
    STORE_RELEASE(thread->shared->last_ns, now_ns);
    if (thread == this_thread.registered)
        KERNEL(prctl, PR_GET_NAME, thread->shared->last_name);
}

void registry_note_clocks(void)
{
    uint64_t now_ns = clock_now_ns();
    REGISTRY_EACH (thread)
        if (thread->shared)
            note_clock(thread, now_ns);
}

static void remove_thread(struct host_thread *thread)
{
    struct shared_thread *shared = thread->shared;
    TELL_SOURCES(stop, thread);
    LIST_REMOVE(thread, link);
    if (!LOAD_RELAXED(thread->is_claimed))
        atomic_fetch_sub(&unclaimed, 1);
    host_thread_destroy(thread);
    if (shared)
        shared_threads_end(shared);
}

/* The key's value may be that of an earlier thread on this stack, which joined after its last destructor. */
static void on_thread_exit(void *unused)
{
    (void)unused;
    struct host_thread *thread = this_thread.registered;
    if (!thread)
        return;
    /* pthread_exit and cancellation leave frames behind, but nothing was thrown through them. */
    struct recorder *recorder = recorder_active();
    if (recorder) {
        hook_begin(recorder, CALLER_SP());
        switches_leave(recorder);
        hook_end(recorder);
    }
    /* The host's own destructors may have hooks to run, so this waits for a second round. */
    if (!this_thread.is_ending) {
        this_thread.is_ending = true;
        pthread_setspecific(exit_key, thread);
        return;
    }
    if (!LOAD_RELAXED(this_process->pid))
        return;
    REGISTRY_LOCKED(section);
    signal_stack_leave(thread);
    if (thread->shared)
        note_clock(thread, clock_now_ns());
    if (thread->shared && thread->routine)
        brief_threads_note((uintptr_t)thread->routine, LOAD_RELAXED(thread->shared->last_cpu_ns),
                           thread->stands_for);
    remove_thread(thread);
    this_thread.registered = NULL;
    section.active = NULL;
}

void registry_forget_gone(void)
{
    for (struct host_thread *thread = LIST_FIRST(&registry.threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        if (thread->shared && LOAD_ACQUIRE(thread->shared->state) == THREAD_UNUSED)
            remove_thread(thread);
    }
}

void registry_request(enum recorder_request request)
{
    REGISTRY_EACH (thread)
        if (thread->recorder)
            recorder_request(thread->recorder, request);
}

static void start_sources(struct host_thread *thread)
{
    if (atomic_load(&recording.is_on))
        TELL_SOURCES(start, thread);
}

void registry_set_recording(bool is_recording)
{
    /* A parked call may end unseen while recording is off. */
    if (atomic_exchange(&recording.is_on, is_recording) != is_recording)
        atomic_fetch_add(&fibers.pauses, 1);
    REGISTRY_EACH (thread) {
        if (is_recording)
            start_sources(thread);
        else
            TELL_SOURCES(stop, thread);
    }
    registry_request(REQUEST_REFRESH);
}

/* glibc has it written down, which is wrong only for the thread that has made a bare clone. */
static pid_t own_tid(bool is_new)
{
    clockid_t clock = 0;
    long tid = is_new ? 0 : KERNEL(gettid);
    return tid > 0 ? (pid_t)tid : pthread_getcpuclockid(pthread_self(), &clock) ? 0 : clock_thread_id(clock);
}

/* With no key, the collector notices that the thread has gone, and its last name and time are lost. */
static void claim(struct host_thread *thread)
{
    STORE_RELAXED(thread->is_claimed, true);
    atomic_fetch_sub(&unclaimed, 1);
    if (thread->shared)
        STORE_RELAXED(thread->shared->labels, this_thread.labels);
    this_thread.registered = thread;
    if (exit_key != NO_KEY)
        pthread_setspecific(exit_key, thread);
}

bool registry_claim(struct host_thread *thread)
{
    bool is_own = !this_thread.is_ending && thread->tid == own_tid(false);
    if (is_own)
        claim(thread);
    return is_own;
}

/* Returns false, having destroyed the entry, if there is no memory. */
static bool add(struct host_thread *thread, pid_t tid, uint64_t cpu_ns)
{
    struct shared *shared = shared_now();
    if (thread && shared && !(thread->shared = shared_threads_begin(shared, tid, cpu_ns, clock_now_ns()))) {
        host_thread_destroy(thread);
        thread = NULL;
    }
    if (!thread)
        return false;
    thread->tid = tid;
    if (tid == LOAD_RELAXED(this_process->pid) && !thread->sampler.stack.end)
        thread->sampler.stack = known_stack_of_main();
    atomic_fetch_add(&unclaimed, 1);
    LIST_INSERT_HEAD(&registry.threads, thread, link);
    return true;
}

/* One whose thread has gone unnoticed may have the same id. */
static struct host_thread *find(pid_t tid)
{
    REGISTRY_EACH (thread)
        if (thread->tid == tid && !(thread->shared && LOAD_RELAXED(thread->shared->state) == THREAD_UNUSED))
            return thread;
    return NULL;
}

static struct host_thread *find_or_add_own(struct host_thread *spare)
{
    pid_t tid = own_tid(spare);
    struct host_thread *thread = LOAD_RELAXED(unclaimed) ? find(tid) : NULL;
    if (thread && !LOAD_RELAXED(thread->is_claimed)) {
        host_thread_destroy(spare);
        return thread;
    }
    thread = spare ? spare : host_thread_create();
    return add(thread, tid, spare ? 0 : clock_thread_cpu_ns(tid)) ? thread : NULL;
}

struct host_thread *registry_join(struct host_thread *spare)
{
    if (this_thread.registered || !(spare || this_process_is_current())) {
        host_thread_destroy(spare);
        return this_thread.registered;
    }
    lock_acquire(&registry.lock);
    struct host_thread *thread = find_or_add_own(spare);
    if (thread)
        claim(thread);
    /* The last thread goes on to run the exit handlers. Any other that is ending has only microseconds left.
     */
    if (thread && (!this_thread.is_ending || !LIST_NEXT(LIST_FIRST(&registry.threads), link))) {
        signal_stack_take(thread, spare != NULL);
        if (thread->routine && !thread->stands_for && thread->shared)
            thread->shared->began_without_timer = true;
        else if (!signal_stack_is_missing(thread))
            start_sources(thread);
    }
    lock_release(&registry.lock);
    return thread;
}

void registry_adopt(pid_t tid)
{
    struct host_thread *thread = find(tid);
    if (thread && !thread->shared && shared_now())
        thread->shared = shared_threads_begin(shared_now(), tid, clock_thread_cpu_ns(tid), clock_now_ns());
    uint64_t cpu_ns = thread ? 0 : clock_thread_cpu_ns(tid);
    if (thread || (cpu_ns && add(thread = host_thread_create(), tid, cpu_ns)))
        start_sources(thread);
}

void registry_share(struct shared *shared)
{
    STORE_RELAXED(shared->is_instrumented, LOAD_RELAXED(recording.is_instrumented));
    REGISTRY_EACH (thread)
        thread->shared =
            shared_threads_begin(shared, thread->tid, shared->reported_cpu_ns, shared->reported_ns);
    struct host_thread *own = this_thread.registered;
    if (!own || !own->shared)
        return;
    STORE_RELAXED(own->shared->labels, this_thread.labels);
    start_sources(own);
    if (own->calls.stack.root)
        own->recorder = recorder_create(own->shared, &shared_pool, own->sampler.stack, &own->calls);
}

static bool is_in_a_hook(const struct recorder *recorder)
{
    return recorder && (recorder_hook_sp(recorder) || stack_has_interrupted_hook(&recorder->stack));
}

bool registry_has_begun_hook(void)
{
    REGISTRY_EACH (thread)
        if (is_in_a_hook(thread->recorder))
            return true;
    return false;
}

void registry_leave_shared(void)
{
    size_t held_bytes = fibers_charged_bytes();
    for (struct host_thread *thread = LIST_FIRST(&registry.threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        thread->shared = NULL;
        if (thread->recorder)
            recorder_release(thread->released = thread->recorder);
        thread->recorder = NULL;
        if (KERNEL(clock_getres, clock_of_thread(thread->tid), NULL) == -EINVAL)
            remove_thread(thread);
        else
            held_bytes += host_thread_inherited_bytes(thread);
    }
    shared_threads_forget();
    memory_budget_restart(held_bytes);
}

static struct recorder *attach(enum loss loss, uint64_t weight)
{
    if (this_thread.attach_delay) {
        this_thread.attach_delay--;
        shared_count_loss(loss, weight);
        return NULL;
    }

    CRITICAL_SECTION(section);
    struct host_thread *thread = registry.open_shared(false) ? registry_join(NULL) : NULL;
    if (thread && !thread->recorder) {
        lock_acquire(&registry.lock);
        if (!thread->shared)
            registry_adopt(thread->tid);
        recorder_destroy(thread->released);
        thread->released = NULL;
        thread->recorder = thread->shared
                               ? recorder_create(thread->shared, &shared_pool, thread->sampler.stack, NULL)
                               : NULL;
        lock_release(&registry.lock);
    }
    section.active = thread ? thread->recorder : NULL;
    if (section.active) {
        recorder_request(section.active, REQUEST_REFRESH);
    } else if (this_process_is_current()) {
        this_thread.attach_delay = ATTACH_DELAY_HOOKS;
        shared_count_loss(loss, weight);
        chores_note_refusal();
    }
    return section.active;
}

static bool answer_requests(struct recorder *recorder)
{
    /* A child of vfork leaves the requests to the thread that it has borrowed. */
    if (this_thread.is_ignored || !this_process_is_current())
        return true;
    CRITICAL_SECTION(section);
    chores_try(CHORE_RECLAIM | CHORE_RENEW);
    unsigned requests = recorder_take_requests(recorder);
    bool is_recording = atomic_load(&recording.is_on);
    if (!is_recording) {
        switches_leave(recorder);
        section.active = NULL;
    }
    TELL_SOURCES(refresh, recorder);
    recorder_relabel(recorder, this_thread.labels);
    if (requests & REQUEST_RENEW && !LOAD_ACQUIRE(recorder->shared->retired)) {
        lock_acquire(&registry.lock);
        if (recorder_renew(recorder))
            SHARED_RAISE(needs_sweep);
        lock_release(&registry.lock);
    }
    return is_recording;
}

static void request_refresh(void)
{
    REGISTRY_LOCKED(section);
    registry_request(REQUEST_REFRESH);
}

void registry_init(void)
{
    recording.request_refresh = request_refresh;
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
    bool has_shared = shared_now() && this_thread.registered && this_thread.registered->shared;
    struct recorder *recorder = has_shared && !this_thread.active ? NULL : recorder_attach(LOST_VALUES, 0);
    if (shared_now() && this_thread.registered && this_thread.registered->shared)
        STORE_RELAXED(this_thread.registered->shared->labels, this_thread.labels);
    if (recorder)
        calls_relabel(recorder, CALLER_SP());
    return result;
}

static void advise(const struct recorder *recorder, int advice)
{
    uintptr_t start = (uintptr_t)recorder & ~((uintptr_t)getpagesize() - 1);
    KERNEL(madvise, start, (uintptr_t)(recorder + 1) - start, advice);
}

/* A signal handler that forks in the middle of a hook returns to it in the child too. That hook must find its
 * recorder as it was. */
void registry_before_fork(void)
{
    struct host_thread *own = this_thread.registered;
    this_thread.is_forking = true;
    if (!own || !own->recorder || !LOAD_RELAXED(this_process->pid))
        return;
    own->calls = (struct inherited_calls){.labels = 0};
    if (is_in_a_hook(own->recorder))
        advise(own->recorder, MADV_KEEPONFORK);
    else
        own->calls = recorder_bequeath(own->recorder);
}

void registry_after_fork(void)
{
    struct host_thread *own = this_thread.registered;
    this_thread.is_forking = false;
    if (!own || !own->recorder)
        return;
    own->recorder->is_bequeathed = false;
    own->calls = (struct inherited_calls){.labels = 0};
    if (is_in_a_hook(own->recorder))
        advise(own->recorder, MADV_WIPEONFORK);
}

/* The entries of the parent's other threads are left where they are, since freeing would copy their pages. */
bool registry_leave_parent(void)
{
    struct host_thread *own = this_thread.registered;
    struct recorder *recorder = own ? own->recorder : NULL;
    bool keeps_copy = recorder && !own->calls.stack.root && is_in_a_hook(recorder);
    /* The kernel has wiped it already, unless this is an emulator. */
    if (recorder && !keeps_copy && LOAD_RELAXED(recorder->hook_sp) != HOOK_WIPED)
        *recorder = (struct recorder){0};
    if (keeps_copy)
        advise(recorder, MADV_WIPEONFORK);
    this_process_leave_parent(keeps_copy);
    registry.lock = (struct lock){0};
    LIST_INIT(&registry.threads);
    STORE_RELAXED(unclaimed, 0);
    shared_threads_forget();
    fibers_leave_parent();
    memory_budget_restart(fibers_charged_bytes() + (own ? host_thread_inherited_bytes(own) : 0));
    this_thread.attach_delay = 0;
    if (!own)
        return true;
    own->tid = LOAD_RELAXED(this_process->pid);
    own->shared = NULL;
    own->recorder = own->released = NULL;
    own->routine = NULL;
    own->stands_for = 0;
    memset(own->source_state, 0, sizeof own->source_state);
    LIST_INSERT_HEAD(&registry.threads, own, link);
    return !keeps_copy;
}
