#include "record/roster.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "record/thread.h"
#include "sample/cpu_timer.h"
#include "sleds/doubt.h"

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
static atomic_uint unclaimed; /* members; while there are none, a thread need not search for its own */

static void raise_flag(atomic_bool *flag)
{
    if (!atomic_exchange(flag, true))
        event_post(&roster.chores);
}

static void on_thread_exit(void *argument)
{
    struct member *member = argument;
    struct hush hush = hush_begin();
    cpu_timer_stop(&member->sampler);
    struct recorder *recorder = PEEK(member->recorder);
    if (recorder) {
        /* pthread_exit and cancellation leave frames behind, but nothing was thrown through them. */
        PUBLISH(recorder->stack.top, recorder->stack.root);
        POKE(recorder->hook_sp, 0);
        POKE(recorder->banks_in_use, 0);
    }

    prctl(PR_GET_NAME, member->last_name);
    member->last_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    member->last_wall_ns = clock_now_ns();
    PUBLISH(member->has_exited, true);
    atomic_store(&roster.has_leavers, true);
    if (atomic_fetch_add(&exits, 1) % EXITS_PER_SWEEP == EXITS_PER_SWEEP - 1)
        raise_flag(&roster.needs_sweep);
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

bool roster_is_this_process(void)
{
    return getpid() == process_id;
}

void roster_set_recording(bool is_recording)
{
    atomic_store(&roster.is_recording, is_recording);
    ROSTER_EACH (member) {
        if (member->is_inherited)
            continue;
        if (!is_recording)
            cpu_timer_stop(&member->sampler);
        else if (!PEEK(member->has_exited))
            cpu_timer_start(&member->sampler, member->tid);
        struct recorder *recorder = ACQUIRE(member->recorder);
        if (recorder)
            recorder_request(recorder, REQUEST_CHECK_IN);
    }
}

/* With no key, a thread is found to have gone at the next harvest, less its name and last moments. */
UNSANITIZED void roster_claim(struct member *member)
{
    POKE(member->is_claimed, true);
    atomic_fetch_sub(&unclaimed, 1);
    POKE(member->labels, this_thread.labels);
    this_thread.member = member;
    if (exit_key != NO_KEY)
        pthread_setspecific(exit_key, member);
}

static void push(struct member *member)
{
    atomic_fetch_add(&unclaimed, 1);
    POKE(member->next, PEEK(roster.first));
    PUBLISH(roster.first, member);
}

static struct member *find_unclaimed(pid_t tid)
{
    for (struct member *member = PEEK(unclaimed) ? PEEK(roster.first) : NULL; member;
         member = PEEK(member->next))
        if (member->tid == tid && !PEEK(member->is_claimed) && !member->is_inherited)
            return member;
    return NULL;
}

struct member *roster_join(struct member *spare)
{
    if (this_thread.member || !roster_is_this_process()) {
        member_destroy(spare);
        return this_thread.member;
    }

    pid_t tid = gettid();
    uint64_t cpu_ns = spare ? 0 : clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    roster_lock();
    struct member *member = find_unclaimed(tid);
    if (!member && (member = spare ? spare : member_create())) {
        member_begin(member, tid, cpu_ns);
        push(member);
    }
    if (member)
        roster_claim(member);
    roster_unlock();

    if (member != spare)
        member_destroy(spare);
    if (!member)
        return NULL;
    member_take_signal_stack(member);
    if (atomic_load(&roster.is_recording))
        cpu_timer_start(&member->sampler, tid);
    raise_flag(&roster.has_newcomers);
    return member;
}

void roster_enlist(pid_t tid, const struct member *first)
{
    uint64_t cpu_ns = clock_thread_cpu_ns(tid);
    roster_lock();
    struct member *member = PEEK(roster.first);
    while (member != first && member->tid != tid)
        member = PEEK(member->next);
    if (cpu_ns && member == first && (member = member_create())) {
        member_begin(member, tid, cpu_ns);
        push(member);
        cpu_timer_start(&member->sampler, tid);
        atomic_store(&roster.has_newcomers, true);
    }
    roster_unlock();
}

struct recorder *roster_attach(_Atomic uint64_t *losses, uint64_t weight)
{
    if (this_thread.is_ignored || !ACQUIRE(roster.is_recording))
        return NULL;
    if (this_thread.attach_delay) {
        this_thread.attach_delay--;
        atomic_fetch_add(losses, weight);
        return NULL;
    }

    struct hush hush = hush_begin();
    struct member *member = roster_join(NULL);
    if (member && !PEEK(member->recorder) && roster_is_this_process())
        PUBLISH(member->recorder, recorder_create());
    hush.active = member ? PEEK(member->recorder) : NULL;
    if (hush.active) {
        recorder_request(hush.active, REQUEST_CHECK_IN);
    } else {
        this_thread.attach_delay = ATTACH_DELAY_HOOKS;
        atomic_fetch_add(losses, weight);
    }
    hush_end(&hush);
    return hush.active;
}

bool roster_check_in(struct recorder *recorder)
{
    /* A child of vfork leaves the requests to the thread that it has borrowed. */
    if (!roster_is_this_process())
        return true;
    struct hush hush = hush_begin();
    unsigned requests = recorder_take_requests(recorder);
    bool is_recording = atomic_load(&roster.is_recording);
    if (!is_recording) {
        PUBLISH(recorder->stack.top, recorder->stack.root);
        hush.active = NULL;
    }
    doubt_resolve(recorder);
    recorder_relabel(recorder, this_thread.labels);
    if (requests & REQUEST_RESTART_METER)
        meter_restart(&recorder->meter);
    if (requests & REQUEST_RENEW && !ACQUIRE(recorder->retired) && recorder_renew(recorder))
        raise_flag(&roster.needs_sweep);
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

bool roster_has_gone(const struct member *member)
{
    return member->is_inherited || (tgkill(process_id, member->tid, 0) != 0 && errno == ESRCH);
}

void roster_unlink(struct member *_Atomic *link, struct member *member)
{
    roster_lock();
    /* If it was first, threads may since have pushed themselves in front of it. */
    while (PEEK(*link) != member)
        link = &PEEK(*link)->next;
    PUBLISH(*link, PEEK(member->next));
    if (!PEEK(member->is_claimed) && !member->is_inherited)
        atomic_fetch_sub(&unclaimed, 1);
    roster_unlock();
}

void roster_forget_unloaded(void)
{
    for (uint32_t number = 1; number < images_end(); number++) {
        struct image *image = image_get(number);
        if (!image || image_is_permanent(number) || !PEEK(image->has_nodes))
            continue;
        struct hush hush = hush_begin();
        if (!image_is_loaded(number)) {
            POKE(image->has_nodes, false);
            roster_lock();
            ROSTER_EACH_RECORDER (recorder)
                trie_put_to_sleep(ACQUIRE(recorder->trie), number);
            roster_unlock();
        }
        hush_end(&hush);
    }
}

/* A fresh trie costs a few pages; marking every node of the old one as reported would copy them all. */
static bool adopt_recorder(struct recorder *recorder)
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
    recorder->has_unread_bank = false;
    recorder->random ^= (uint64_t)process_id << 32;
    recorder->meter = (struct meter){0};
    recorder_request(recorder, REQUEST_CHECK_IN);
    return true;
}

void roster_after_fork(bool is_recording)
{
    struct hush hush = hush_begin();
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process_id = getpid();
    POKE(unclaimed, 0);
    POKE(roster.is_recording, is_recording);
    POKE(roster.has_counts, false);
    POKE(roster.needs_sweep, true);
    POKE(roster.has_newcomers, true);
    POKE(roster.unplaced_calls, 0);
    POKE(roster.lost_timings, 0);
    POKE(roster.lost_values, 0);

    /* The others stay listed until the child's reporter frees them, which spares fork and exec. */
    struct member *own = this_thread.member;
    ROSTER_EACH (member) {
        member->is_inherited = member != own;
        member->is_greeted = false;
    }
    if (own) {
        /* An interrupted hook may still use a recorder, so one is left behind, never to be freed. */
        if (PEEK(own->recorder) && !adopt_recorder(PEEK(own->recorder)))
            POKE(own->recorder, hush.active = NULL);
        own->watch = NULL;
        member_begin(own, gettid(), 0);
        sampler_after_fork(&own->sampler);
        if (is_recording)
            cpu_timer_start(&own->sampler, own->tid);
    } else if (is_recording) {
        roster_join(NULL);
    }
    hush_end(&hush);
}
