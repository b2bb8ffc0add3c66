/* The control functions. The server's address is in TEST_URL, so the agent does not start by itself. */
#include <emberline.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program.h"

KEPT void wanted(void)
{
    EMBER_VALUE("wanted", 1);
}

KEPT void unwanted(void)
{
    EMBER_VALUE("unwanted", 1);
}

UNCOUNTED int start(void)
{
    return ember_start(&(struct ember_options){.size = sizeof(struct ember_options),
                                               .url = getenv("TEST_URL"),
                                               .service = "control",
                                               .labels = "from=code"});
}

KEPT void resume_inside(void)
{
    unwanted();
    CHECK(ember_resume() == 0);
    wanted();
}

KEPT void pause_inside(void)
{
    wanted();
    CHECK(ember_pause() == 0);
    unwanted();
}

KEPT void alternate(void)
{
    for (int i = 0; i < 50; i++) {
        pause_inside();
        burn_cpu_us(4000);
        resume_inside();
    }
}

UNCOUNTED void pauses(void)
{
    CHECK(ember_pause() == -ESRCH && ember_flush() == -ESRCH && ember_stop() == 0);
    CHECK(start() == 0);
    alternate();
}

/* As under a launcher. */
UNCOUNTED void pauses_once_started(void)
{
    CHECK(start() == 0);
    alternate();
}

KEPT void stop_inside(void)
{
    wanted();
    errno = EDOM;
    CHECK(ember_stop() == 0 && errno == EDOM);
    unwanted();
}

UNCOUNTED void restarts(void)
{
    for (int i = 0; i < 30; i++) {
        unwanted();
        CHECK(start() == 0);
        stop_inside();
    }
}

static atomic_bool is_over;

KEPT void *run_recorder(void *unused)
{
    while (!is_over)
        wanted();
    return unused;
}

KEPT void *run_meddler(void *seed_at)
{
    for (unsigned seed = *(unsigned *)seed_at, i = 0; i < 60; i++) {
        int (*const actions[])(void) = {start, start, ember_pause, ember_resume, ember_flush, ember_stop};
        int result = actions[(unsigned)rand_r(&seed) % 6]();
        CHECK(result != -EINVAL && result != -EBUSY);
    }
    return NULL;
}

KEPT void afterwards(void)
{
    WORK();
}

UNCOUNTED void from_every_thread(void)
{
    static unsigned seeds[] = {1, 2, 3, 4};
    pthread_t recorder, meddlers[4];
    /* Or an early stop could find nothing recorded, and say so. */
    CHECK(start() == 0);
    wanted();
    pthread_create(&recorder, NULL, run_recorder, NULL);
    for (int i = 0; i < 4; i++)
        pthread_create(&meddlers[i], NULL, run_meddler, &seeds[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(meddlers[i], NULL);
    is_over = 1;
    pthread_join(recorder, NULL);

    CHECK(start() == 0 && ember_resume() == 0);
    for (int i = 0; i < 1000; i++)
        afterwards();
}

KEPT void wait_while_paused(int *pipe_ends)
{
    CHECK(read(pipe_ends[0], &(char){0}, 1) == 1);
}

KEPT void wait_afterwards(int *pipe_ends)
{
    CHECK(read(pipe_ends[0], &(char){0}, 1) == 0);
}

KEPT void *run_waiter(void *pipe_ends)
{
    wait_while_paused(pipe_ends);
    wait_afterwards(pipe_ends);
    return NULL;
}

/* The thread moves on during a pause, which is long enough for looks at it to have become rare. */
UNCOUNTED void moves_on_in_a_pause(void)
{
    int pipe_ends[2];
    pthread_t thread;
    CHECK(start() == 0 && pipe(pipe_ends) == 0 && pthread_create(&thread, NULL, run_waiter, pipe_ends) == 0);
    usleep(50000);
    CHECK(ember_pause() == 0);
    usleep(1500000);
    CHECK(write(pipe_ends[1], "", 1) == 1);
    usleep(50000);
    CHECK(ember_resume() == 0);
    usleep(100000);
    CHECK(ember_stop() == 0);
    close(pipe_ends[1]);
    pthread_join(thread, NULL);
}

/* Nothing is sent at a bare system call, so whatever arrives was sent by the flush. */
UNCOUNTED void flushes(void)
{
    CHECK(start() == 0);
    wanted();
    int result = ember_flush();
    unwanted();
    syscall(SYS_exit_group, -result);
}

int main(int argc, char **argv)
{
    MODE(pauses);
    MODE(pauses_once_started);
    MODE(moves_on_in_a_pause);
    MODE(restarts);
    MODE(from_every_thread);
    MODE(flushes);
    return 2;
}
