#include "http/query_pool.h"

#include <poll.h>
#include <time.h>

#include "base/limits.h"
#include "base/query_budget.h"
#include "base/workers.h"
#include "symbols/symbol.h"

/* Uploads have the processors first. */
#define NICENESS 5
/* Threads beyond the slots, which only cheap queries can have. */
#define SPARE_THREADS 2
/* What a query may take with no slot. Time on the clock is for one that waits for ClickHouse or the disk. */
#define CHEAP_CPU_US 100000
#define CHEAP_WALL_US (2 * G_TIME_SPAN_SECOND)
#define CHEAP_SHARE_OF_MEMORY 8
/* A client that has only shut its own half of the connection looks like one that has left. */
#define UNWATCHED_US 250000

#define NARROW_IT "narrow it with from and until, or with match, or start the server with a larger "

struct query_pool {
    struct query_limits limits;
    struct workers *first, *heavy;

    GMutex mutex; /* Guards the rest. */
    GCond has_slot;
    size_t free_slots;
    size_t waiting; /* For a slot. */
};

struct job {
    struct query_budget budget; /* First, so that its review finds the rest. */
    struct query_pool *pool;
    struct request *request;
    read_handler *read;
    int socket;
    int64_t began_us, began_cpu_us;
    bool has_slot, lacks_slot;
};

static int64_t thread_cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / NS_PER_US;
}

/* Otherwise the query counts as waiting for one. */
static bool take_slot(struct query_pool *pool)
{
    g_mutex_lock(&pool->mutex);
    bool is_free = pool->free_slots > pool->waiting;
    pool->free_slots -= is_free;
    pool->waiting += !is_free;
    g_mutex_unlock(&pool->mutex);
    return is_free;
}

static void await_slot(struct query_pool *pool)
{
    g_mutex_lock(&pool->mutex);
    while (pool->free_slots == 0)
        g_cond_wait(&pool->has_slot, &pool->mutex);
    pool->free_slots--;
    pool->waiting--;
    g_mutex_unlock(&pool->mutex);
}

static void give_up_slot(struct query_pool *pool)
{
    g_mutex_lock(&pool->mutex);
    pool->free_slots++;
    g_cond_signal(&pool->has_slot);
    g_mutex_unlock(&pool->mutex);
}

static bool client_has_left(const struct job *job, int64_t now_us)
{
    struct pollfd client = {job->socket, .events = POLLRDHUP};
    return now_us - job->request->handed_off_us > UNWATCHED_US && poll(&client, 1, 0) > 0;
}

static bool review(struct query_budget *budget, int64_t needed_bytes, GError **error)
{
    struct job *job = (struct job *)budget;
    struct query_limits limits = job->pool->limits;
    int64_t now_us = g_get_monotonic_time();
    if (client_has_left(job, now_us))
        return FAIL(error, FAILURE_CANCELLED, "the client closed the connection before the query had ended");
    if ((now_us - job->began_us) / 1000 >= limits.time_ms)
        return FAIL(error, FAILURE_TOO_COSTLY,
                    "the query takes longer than the limit of %g s; " NARROW_IT "--query-time",
                    (double)limits.time_ms / 1000);
    if (needed_bytes > limits.memory_bytes)
        return FAIL(error, FAILURE_TOO_COSTLY,
                    "the query takes more memory than the limit of %zu MiB; " NARROW_IT "--query-memory",
                    (size_t)limits.memory_bytes / MIB);
    if (job->has_slot || (needed_bytes <= budget->most_bytes && now_us - job->began_us < CHEAP_WALL_US &&
                          thread_cpu_us() - job->began_cpu_us < CHEAP_CPU_US))
        return true;
    job->has_slot = take_slot(job->pool);
    job->lacks_slot = !job->has_slot;
    budget->most_bytes = limits.memory_bytes;
    return job->has_slot || FAIL(error, FAILURE_UNAVAILABLE, "it must wait its turn");
}

static bool attempt(struct job *job)
{
    struct request *request = job->request;
    int64_t most_bytes = job->pool->limits.memory_bytes / (job->has_slot ? 1 : CHEAP_SHARE_OF_MEMORY);
    job->budget = (struct query_budget){most_bytes, .review = review};
    g_clear_error(&request->error);
    query_budget_begin(&job->budget);
    struct arena arena = {0};
    bool answered = query_budget_check(0, NULL) && job->read(request, &arena, &request->error);
    arena_clear(&arena);
    if (answered)
        output_finish(request->output);
    if (query_budget_end(&request->error) && answered)
        return true;
    output_discard(request->output);
    return false;
}

static void run(void *context)
{
    struct job *job = context;
    struct request *request = job->request;
    job->began_us = g_get_monotonic_time();
    job->began_cpu_us = thread_cpu_us();
    if (!attempt(job) && request->error->code == FAILURE_DAMAGED && !request->data.without_rollups) {
        request->data.without_rollups = true;
        attempt(job);
    }
    if (job->has_slot)
        give_up_slot(job->pool);
    if (job->lacks_slot)
        workers_submit(job->pool->heavy, job);
    else
        request->finish(request);
}

static void run_heavy(void *context)
{
    struct job *job = context;
    await_slot(job->pool);
    job->has_slot = true;
    job->lacks_slot = false;
    run(job);
}

struct query_pool *query_pool_create(struct query_limits limits, size_t slots)
{
    struct query_pool *pool = g_new(struct query_pool, 1);
    *pool = (struct query_pool){
        limits, workers_create("query", slots + SPARE_THREADS, SYMBOL_STACK_BYTES, NICENESS, run),
        workers_create("heavy", slots, SYMBOL_STACK_BYTES, NICENESS, run_heavy), .free_slots = slots};
    g_mutex_init(&pool->mutex);
    g_cond_init(&pool->has_slot);
    return pool;
}

void query_pool_submit(struct query_pool *pool, struct request *request, read_handler *read, int socket,
                       bool is_urgent)
{
    struct job *job = ARENA_NEW(&request->arena, struct job, 1);
    *job = (struct job){.pool = pool, .request = request, .read = read, .socket = socket};
    (is_urgent ? workers_submit_first : workers_submit)(pool->first, job);
}

void query_pool_destroy(struct query_pool *pool)
{
    workers_destroy(pool->first);
    workers_destroy(pool->heavy);
    g_cond_clear(&pool->has_slot);
    g_mutex_clear(&pool->mutex);
    g_free(pool);
}
