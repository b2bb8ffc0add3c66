#include "http/queries.h"

#include <poll.h>
#include <time.h>

#include "base/allowance.h"
#include "base/workers.h"
#include "profile/limits.h"
#include "query/symbol.h"

/* Uploads have the processors first. */
#define NICENESS 5
/* Threads beyond the places, which only cheap queries can have. */
#define SPARE_THREADS 2
/* What a query may take with no place. Time on the clock is for one that waits for ClickHouse or the disk. */
#define CHEAP_CPU_US 100000
#define CHEAP_WALL_US (2 * G_TIME_SPAN_SECOND)
#define CHEAP_SHARE_OF_MEMORY 8
/* A client that has only shut its own half of the connection looks like one that has left. */
#define UNWATCHED_US 250000

#define NARROW_IT "narrow it with from and until, or with match, or start the server with a larger "

struct queries {
    struct query_limits limits;
    struct workers *first, *heavy;

    GMutex mutex; /* Guards the rest. */
    GCond has_place;
    size_t free_places;
    size_t waiting; /* For a place. */
};

struct query {
    struct allowance allowance; /* First, so that its review finds the rest. */
    struct queries *queries;
    struct request *request;
    read_handler *read;
    int socket;
    int64_t began_us, began_cpu_us;
    bool has_place, lacks_place;
};

static int64_t thread_cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / NS_PER_US;
}

/* Otherwise the query counts as waiting for one. */
static bool take_place(struct queries *queries)
{
    g_mutex_lock(&queries->mutex);
    bool is_free = queries->free_places > queries->waiting;
    queries->free_places -= is_free;
    queries->waiting += !is_free;
    g_mutex_unlock(&queries->mutex);
    return is_free;
}

static void await_place(struct queries *queries)
{
    g_mutex_lock(&queries->mutex);
    while (queries->free_places == 0)
        g_cond_wait(&queries->has_place, &queries->mutex);
    queries->free_places--;
    queries->waiting--;
    g_mutex_unlock(&queries->mutex);
}

static void give_up_place(struct queries *queries)
{
    g_mutex_lock(&queries->mutex);
    queries->free_places++;
    g_cond_signal(&queries->has_place);
    g_mutex_unlock(&queries->mutex);
}

static bool client_has_left(const struct query *query, int64_t now_us)
{
    struct pollfd client = {query->socket, .events = POLLRDHUP};
    return now_us - query->request->handed_off_us > UNWATCHED_US && poll(&client, 1, 0) > 0;
}

static bool review(struct allowance *allowance, int64_t needed_bytes, GError **error)
{
    struct query *query = (struct query *)allowance;
    struct query_limits limits = query->queries->limits;
    int64_t now_us = g_get_monotonic_time();
    if (client_has_left(query, now_us))
        return FAIL(error, FAILURE_CANCELLED, "the client closed the connection before the query had ended");
    if ((now_us - query->began_us) / 1000 >= limits.time_ms)
        return FAIL(error, FAILURE_TOO_COSTLY,
                    "the query takes longer than the limit of %g s; " NARROW_IT "--query-time",
                    (double)limits.time_ms / 1000);
    if (needed_bytes > limits.memory_bytes)
        return FAIL(error, FAILURE_TOO_COSTLY,
                    "the query takes more memory than the limit of %zu MiB; " NARROW_IT "--query-memory",
                    (size_t)limits.memory_bytes / MIB);
    if (query->has_place ||
        (needed_bytes <= allowance->most_bytes && now_us - query->began_us < CHEAP_WALL_US &&
         thread_cpu_us() - query->began_cpu_us < CHEAP_CPU_US))
        return true;
    query->has_place = take_place(query->queries);
    query->lacks_place = !query->has_place;
    allowance->most_bytes = limits.memory_bytes;
    return query->has_place || FAIL(error, FAILURE_UNAVAILABLE, "it must wait its turn");
}

static bool attempt(struct query *query)
{
    struct request *request = query->request;
    int64_t most_bytes = query->queries->limits.memory_bytes / (query->has_place ? 1 : CHEAP_SHARE_OF_MEMORY);
    query->allowance = (struct allowance){most_bytes, .review = review};
    g_clear_error(&request->error);
    allowance_begin(&query->allowance);
    struct arena arena = {0};
    bool answered = allowance_check(0, NULL) && query->read(request, &arena, &request->error);
    arena_clear(&arena);
    if (answered)
        output_finish(request->output);
    if (allowance_end(&request->error) && answered)
        return true;
    output_discard(request->output);
    return false;
}

static void run(void *job)
{
    struct query *query = job;
    struct request *request = query->request;
    query->began_us = g_get_monotonic_time();
    query->began_cpu_us = thread_cpu_us();
    if (!attempt(query) && request->error->code == FAILURE_DAMAGED && !request->without_rollups) {
        request->without_rollups = true;
        attempt(query);
    }
    if (query->has_place)
        give_up_place(query->queries);
    if (query->lacks_place)
        workers_submit(query->queries->heavy, query);
    else
        request->finish(request);
}

static void run_heavy(void *job)
{
    struct query *query = job;
    await_place(query->queries);
    query->has_place = true;
    query->lacks_place = false;
    run(query);
}

struct queries *queries_create(struct query_limits limits, size_t places)
{
    struct queries *queries = g_new(struct queries, 1);
    *queries = (struct queries){
        limits, workers_create("query", places + SPARE_THREADS, SYMBOL_STACK_BYTES, NICENESS, run),
        workers_create("heavy", places, SYMBOL_STACK_BYTES, NICENESS, run_heavy), .free_places = places};
    g_mutex_init(&queries->mutex);
    g_cond_init(&queries->has_place);
    return queries;
}

void queries_submit(struct queries *queries, struct request *request, read_handler *read, int socket,
                    bool is_urgent)
{
    struct query *query = ARENA_NEW(&request->arena, struct query, 1);
    *query = (struct query){.queries = queries, .request = request, .read = read, .socket = socket};
    (is_urgent ? workers_submit_first : workers_submit)(queries->first, query);
}

void queries_destroy(struct queries *queries)
{
    workers_destroy(queries->first);
    workers_destroy(queries->heavy);
    g_cond_clear(&queries->has_place);
    g_mutex_clear(&queries->mutex);
    g_free(queries);
}
