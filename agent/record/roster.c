#include "record/roster.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/thread.h"
#include "sample/cpu_timer.h"

#define NO_KEY ((pthread_key_t)-1)

enum {
    KEYS_THAT_NEED_NO_MALLOC = 32, /* in glibc's pthread_setspecific */
    EXITS_PER_SWEEP = 32,
    ATTACH_DELAY_HOOKS = 4096,
};

struct roster roster;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key = NO_KEY;
static pid_t process_id;
static atomic_uint exits;

static void ask_for_sweep(void)
{
    atomic_store(&roster.needs_sweep, true);
    event_post(&roster.chores);
}

static void on_thread_exit(void *argument)
{
    struct recorder *recorder = argument;
    struct hush hush = hush_begin();
    cpu_timer_stop(&recorder->cpu_timer);
    /* pthread_exit and cancellation leave frames behind, but nothing was thrown through them. */
    PUBLISH(recorder->stack.top, recorder->stack.root);
    POKE(recorder->hook_sp, 0);
    POKE(recorder->banks_in_use, 0);

    prctl(PR_GET_NAME, recorder->last_name);
    recorder->last_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    recorder->last_wall_ns = clock_now_ns();
    PUBLISH(recorder->has_exited, true);
    if (atomic_fetch_add(&exits, 1) % EXITS_PER_SWEEP == EXITS_PER_SWEEP - 1)
        ask_for_sweep();
    hush_end(&hush);
}

void roster_init(void)
{
    process_id = getpid();
    if (exit_key != NO_KEY || pthread_key_create(&exit_key, on_thread_exit) != 0)
        return;
    if (exit_key >= KEYS_THAT_NEED_NO_MALLOC) {
        pthread_key_delete(exit_key);
        exit_key = NO_KEY;
    }
}

/* With no key, a thread is found to have gone at the next harvest, less its name and last moments. */
static void watch_for_exit(struct recorder *recorder)
{
    if (exit_key != NO_KEY)
        pthread_setspecific(exit_key, recorder);
}

void roster_set_recording(bool is_recording)
{
    atomic_store(&roster.is_recording, is_recording);
    ROSTER_EACH (recorder)
        recorder_request(recorder, REQUEST_CHECK_IN);
}

static struct recorder *roster_enlist(void)
{
    /* A child of vfork borrows its parent's thread; one of _Fork or clone has no reporter. */
    if (getpid() != process_id)
        return NULL;
    struct recorder *recorder = recorder_create();
    if (!recorder)
        return NULL;
    watch_for_exit(recorder);

    struct recorder *first = PEEK(roster.first);
    do
        POKE(recorder->next, first);
    while (!atomic_compare_exchange_weak(&roster.first, &first, recorder));
    return recorder;
}

struct recorder *roster_join(_Atomic uint64_t *losses, uint64_t weight)
{
    if (this_thread.is_ignored || !ACQUIRE(roster.is_recording))
        return NULL;
    if (this_thread.attach_delay) {
        this_thread.attach_delay--;
        atomic_fetch_add(losses, weight);
        return NULL;
    }

    struct hush hush = hush_begin();
    if (!this_thread.own)
        this_thread.own = roster_enlist();
    if (this_thread.own) {
        recorder_request(this_thread.own, REQUEST_CHECK_IN);
    } else {
        this_thread.attach_delay = ATTACH_DELAY_HOOKS;
        atomic_fetch_add(losses, weight);
    }
    hush.active = this_thread.own;
    hush_end(&hush);
    return hush.active;
}

bool roster_check_in(struct recorder *recorder)
{
    /* A child of vfork leaves the requests to the thread that it has borrowed. */
    if (getpid() != process_id)
        return true;
    struct hush hush = hush_begin();
    unsigned requests = recorder_take_requests(recorder);
    bool is_recording = atomic_load(&roster.is_recording);
    if (!is_recording) {
        cpu_timer_stop(&recorder->cpu_timer);
        PUBLISH(recorder->stack.top, recorder->stack.root);
        hush.active = NULL;
    } else if (!PEEK(recorder->has_exited)) {
        cpu_timer_start(&recorder->cpu_timer);
    }

    if (requests & REQUEST_RENEW && !ACQUIRE(recorder->retired) && recorder_renew(recorder))
        ask_for_sweep();
    hush_end(&hush);
    return is_recording;
}

void roster_lock(void)
{
    pthread_mutex_lock(&lock);
}

void roster_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool roster_has_gone(const struct recorder *recorder)
{
    return recorder->is_inherited || (tgkill(process_id, recorder->tid, 0) != 0 && errno == ESRCH);
}

void roster_unlink(struct recorder *_Atomic *link, struct recorder *recorder)
{
    roster_lock();
    /* If it was first, threads may since have pushed themselves in front of it. */
    struct recorder *found = recorder;
    while (!atomic_compare_exchange_strong(link, &found, PEEK(recorder->next))) {
        link = &found->next;
        found = recorder;
    }
    roster_unlock();
}

/* A fresh trie costs a few pages; marking every node of the old one as reported would copy them all. */
static bool adopt_after_fork(struct recorder *recorder)
{
    if (stack_has_interrupted_hook(&recorder->stack) || PEEK(recorder->hook_sp))
        return false;
    struct trie *older = atomic_exchange(&recorder->retired, NULL);
    if (older)
        trie_destroy(older);
    if (!recorder_renew(recorder))
        return false;

    recorder->retired_inherited = true;
    for (struct frame *frame = recorder->stack.root; frame <= PEEK(recorder->stack.top); frame++)
        frame->flags &= (uint8_t)~FRAME_TIMED; /* The parent reports these calls. */
    recorder->tid = gettid();
    recorder->reported_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    recorder->reported_wall_ns = clock_now_ns();
    recorder->has_unread_bank = false;
    POKE(recorder->cpu_timer, CPU_TIMER_NONE);
    return true;
}

void roster_after_fork(bool is_recording)
{
    struct hush hush = hush_begin();
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process_id = getpid();
    POKE(roster.is_recording, is_recording);
    POKE(roster.needs_sweep, true);
    POKE(roster.unplaced_calls, 0);
    POKE(roster.lost_timings, 0);
    POKE(roster.lost_values, 0);

    /* The others stay listed until the child's reporter frees them, which spares fork and exec. */
    struct recorder *own = this_thread.own;
    for (struct recorder *_Atomic *link = &roster.first; PEEK(*link);) {
        struct recorder *recorder = PEEK(*link);
        if (recorder == own && !adopt_after_fork(own)) {
            /* An interrupted hook may still use it, so it is left behind, never to be freed. */
            POKE(*link, PEEK(own->next));
            this_thread.own = hush.active = NULL;
            watch_for_exit(NULL);
            continue;
        }
        recorder->is_inherited = recorder != own;
        link = &recorder->next;
    }
    if (this_thread.own) {
        recorder_request(own, REQUEST_CHECK_IN);
        if (is_recording)
            cpu_timer_start(&own->cpu_timer);
    }
    hush_end(&hush);
}
