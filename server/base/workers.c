#include "base/workers.h"

#include <glib.h>
#include <pthread.h>
#include <sys/resource.h>

struct workers {
    GAsyncQueue *jobs; /* The address of this struct is the job that means "stop". */
    void (*run)(void *job);
    size_t count;
    int niceness;
    pthread_t threads[];
};

static void *work(void *context)
{
    struct workers *workers = context;
    /* On Linux this is the thread's own. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + workers->niceness);
    for (void *job; (job = g_async_queue_pop(workers->jobs)) != workers;)
        workers->run(job);
    return NULL;
}

struct workers *workers_create(const char *name, size_t count, size_t stack_bytes, int niceness,
                               void (*run)(void *job))
{
    struct workers *workers = g_malloc(sizeof *workers + count * sizeof *workers->threads);
    *workers = (struct workers){g_async_queue_new(), run, count, niceness};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes > 0)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    for (size_t i = 0; i < count; i++) {
        int result = pthread_create(&workers->threads[i], &attributes, work, workers);
        if (result != 0)
            g_error("cannot start a thread: %s", g_strerror(result));
        pthread_setname_np(workers->threads[i], name);
    }
    pthread_attr_destroy(&attributes);
    return workers;
}

void workers_submit(struct workers *workers, void *job)
{
    g_async_queue_push(workers->jobs, job);
}

void workers_submit_first(struct workers *workers, void *job)
{
    g_async_queue_push_front(workers->jobs, job);
}

void workers_destroy(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        workers_submit(workers, workers);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    g_async_queue_unref(workers->jobs);
    g_free(workers);
}
