#include "outside/closer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

/* A signal ends a socket's lingering. Nothing ends the wait for a file system, so that thread is replaced. */
#define INTERRUPTION SIGURG
#define INTERRUPTION_PERIOD_NS MILLISECOND_NS
#define STUCK_NS (250 * MILLISECOND_NS)

enum {
    MOST_THREADS = 64,
    MOST_WAITING_BURSTS = 64,
    STACK_BYTES = 128 * KIB,
};

struct burst {
    unsigned count;
    int files[15];
};

static struct {
    int pipe[2];
    struct burst next;
    unsigned thread_count;
    _Atomic uint64_t busy_since_ns[MOST_THREADS]; /* or 0 */
} closer = {.pipe = {-1, -1}};

static int create_interrupter(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = INTERRUPTION};
    event._sigev_un._tid = gettid();
    int timer = -1;
    KERNEL(timer_create, CLOCK_MONOTONIC, &event, &timer);
    return timer;
}

static void close_all(const struct burst *burst)
{
    int timer = create_interrupter();
    struct itimerspec times = {clock_timespec(INTERRUPTION_PERIOD_NS),
                               clock_timespec(INTERRUPTION_PERIOD_NS)};
    KERNEL(timer_settime, timer, 0, &times);
    for (unsigned i = 0; i < burst->count; i++)
        close(burst->files[i]);
    KERNEL(timer_delete, timer);
}

static void *serve(void *slot)
{
    _Atomic uint64_t *busy_since_ns = slot;
    for (struct burst burst; read(closer.pipe[0], &burst, sizeof burst) == sizeof burst;) {
        STORE_RELAXED(*busy_since_ns, clock_now_ns());
        close_all(&burst);
        STORE_RELAXED(*busy_since_ns, 0);
    }
    return NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

static void set_up(void)
{
    sigset_t interruption;
    sigemptyset(&interruption);
    sigaddset(&interruption, INTERRUPTION);
    sigaction(INTERRUPTION, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &interruption, NULL);
    if (pipe2(closer.pipe, O_CLOEXEC) == 0) {
        fcntl(closer.pipe[1], F_SETFL, O_NONBLOCK);
        fcntl(closer.pipe[1], F_SETPIPE_SZ, MOST_WAITING_BURSTS * sizeof(struct burst));
    }
}

static void add_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, serve, &closer.busy_since_ns[closer.thread_count]) == 0)
        closer.thread_count++;
    pthread_attr_destroy(&attributes);
}

static bool are_all_stuck(void)
{
    for (unsigned i = 0; i < closer.thread_count; i++) {
        uint64_t since_ns = LOAD_RELAXED(closer.busy_since_ns[i]);
        if (!since_ns || clock_now_ns() - since_ns < STUCK_NS)
            return false;
    }
    return true;
}

void closer_flush(void)
{
    if (!closer.next.count)
        return;
    if (closer.pipe[0] < 0)
        set_up();
    if (closer.pipe[0] >= 0 && closer.thread_count < MOST_THREADS && are_all_stuck())
        add_thread();
    /* If the threads cannot keep up, the risk of waiting is better than running out of descriptors. */
    if (!closer.thread_count || write(closer.pipe[1], &closer.next, sizeof closer.next) < 0)
        close_all(&closer.next);
    closer.next.count = 0;
}

static uint64_t highest_to_wait(void)
{
    static uint64_t limit;
    return limit = limit ? limit : kernel_limit(RLIMIT_NOFILE) / 16 * 15;
}

void closer_take(int file)
{
    if (file < 0)
        return;
    /* So high a number means that the threads are behind, and that few are left. */
    if ((uint64_t)file > highest_to_wait())
        return close_all(&(struct burst){1, {file}});
    closer.next.files[closer.next.count++] = file;
    if (closer.next.count == ARRAY_LEN(closer.next.files))
        closer_flush();
}
