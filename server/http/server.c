#include "http/server.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/workers.h"
#include "http/request_counts.h"
#include "http/response.h"
#include "http/slow_clients.h"
#include "sent.h"

#define MAX_WORKERS 8
/* Each waits for a process that may take gigabytes. With two, a large file does not hold up a small one. */
#define INDEX_WORKERS 2
/* Queries that are running or waiting to. */
#define MAX_QUERIES 256
/* Likewise uploads: a few seconds' work. With more, senders would time out and send them again. */
#define MAX_UPLOADS 4096
/* A reply that is no larger goes to the kernel almost at once. */
#define SMALL_REPLY_BYTES (64 * 1024)
#define MAX_CONNECTIONS 16384
/* Each open one holds CONNECTION_BYTES, even while idle. With more than this many, a reply closes its own;
 * but not with TLS, whose handshakes would cost more than the memory is worth. */
#define KEPT_CONNECTIONS 512
#define RESERVED_DESCRIPTORS 64
/* More than libmicrohttpd accepts before it has closed those that they displaced. */
#define SPARE_CONNECTIONS 32
#define IDLE_TIMEOUT_S 60
/* The request line must fit, and a C++ name in a parameter can run to many kilobytes. */
#define CONNECTION_BYTES (64 * 1024)
/* How far a Content-Length is believed before the bytes arrive. */
#define PRESIZED_BODY_BYTES (128 * 1024)
/* Of all the bodies that are on disk at once. */
#define MAX_SPOOLED_BYTES (2 * MAX_DEBUG_FILE_BYTES)
/* How long a stopping server lets clients read their replies. */
#define LINGER_US (2 * G_TIME_SPAN_SECOND)
#define MAX_SLEEP_MS 500

struct server {
    struct listener listener;
    struct access access;
    struct query_limits limits;
    const struct route *routes;
    struct query_data data;
    struct MHD_Daemon *daemon;
    struct workers *writes, *indexes, *scrapes;
    struct query_pool *reads;
    GThread *thread;

    /* How other threads reach the HTTP thread: they set one of these two, then write to `wake_fd`. */
    GAsyncQueue *finished;
    atomic_bool stopping;
    int wake_fd;

    /* The HTTP thread's alone. */
    struct slow_clients slow_clients;
    size_t buffered_bytes, spooled_bytes, reply_bytes, queries;
    struct request_counts counts;
    size_t suspended;  /* libmicrohttpd aborts if it is stopped with any. */
    size_t unanswered; /* Handed to a worker, and not yet sent in full. */
};

struct exchange {
    struct request request; /* First, so that `finish` finds the rest. */
    struct server *server;
    const struct route *route;
    struct peer *peer;
    size_t reply_bytes; /* Its part of the server's. */
    bool handed_off, is_answered;
};

/* The queue stays locked until the write is done, since the server may be freed once it is empty. */
static void finish(struct request *request)
{
    struct server *server = ((struct exchange *)request)->server;
    g_async_queue_lock(server->finished);
    g_async_queue_push_unlocked(server->finished, request);
    if (g_async_queue_length_unlocked(server->finished) == 1)
        eventfd_write(server->wake_fd, 1);
    g_async_queue_unlock(server->finished);
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void run_scrape(void *job)
{
    struct exchange *exchange = job;
    struct arena arena = {0};
    exchange->route->read(&exchange->request, &arena, &exchange->request.error);
    arena_clear(&arena);
    finish(&exchange->request);
}

static void run_write(void *job)
{
    struct exchange *exchange = job;
    exchange->route->write(&exchange->request);
}

static bool hand_off(struct exchange *exchange, GError **error)
{
    struct server *server = exchange->server;
    if (server->stopping)
        return FAIL(error, FAILURE_UNAVAILABLE, "the server is stopping; try again");
    if (exchange->route->read && !exchange->route->is_scrape && server->queries >= MAX_QUERIES)
        return FAIL(error, FAILURE_UNAVAILABLE, "too many queries are waiting; try again");
    if (exchange->route->write && !exchange->route->needs_admin &&
        server->suspended - server->queries >= MAX_UPLOADS)
        return FAIL(error, FAILURE_UNAVAILABLE, "too many uploads are waiting; try again");
    server->queries += exchange->route->read != NULL;
    exchange->handed_off = true;
    exchange->request.handed_off_us = g_get_monotonic_time();
    server->suspended++;
    server->unanswered++;
    slow_clients_pause(exchange->peer);
    MHD_suspend_connection(exchange->request.connection);
    const struct route *route = exchange->route;
    if (route->is_scrape)
        exchange->request.counts = memcpy(ARENA_NEW(&exchange->request.arena, struct request_counts, 1),
                                          &server->counts, sizeof server->counts);
    if (route->read && !route->is_scrape)
        query_pool_submit(server->reads, &exchange->request, route->read,
                          socket_of(exchange->request.connection), route->is_cheap);
    else
        workers_submit(route->spools  ? server->indexes
                       : route->write ? server->writes
                                      : server->scrapes,
                       exchange);
    return true;
}

static const char *printable_copy(struct arena *arena, const char *bytes, size_t size)
{
    GString *text = arena_string(arena);
    text_append_printable(text, bytes ? bytes : "", size);
    return text->str;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct request *request = context;
    struct parameter parameter = {printable_copy(&request->arena, name, name_size),
                                  printable_copy(&request->arena, value, value_size)};
    if (name_size + value_size > 0) /* Not the gap in "a=1&&b=2". */
        g_array_append_val(request->parameters, parameter);
    return MHD_YES;
}

/* A server that was frozen would otherwise take its own delay for the sender's clock. */
static int64_t unread_for_ms(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_last_data_recv;
}

static struct exchange *exchange_create(struct server *server, struct MHD_Connection *connection,
                                        const char *path, const char *version)
{
    struct exchange *exchange = g_new0(struct exchange, 1);
    exchange->server = server;
    exchange->peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    struct request *request = &exchange->request;
    request->connection = connection;
    request->data = server->data;
    request->path = printable_copy(&request->arena, path, strlen(path));
    request->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    request->has_tokens = tokens_exist(server->access.tokens);
    request->now_ms = time_now_ms();
    if (request_header(request, SENT_HEADER))
        request->arrived_ms = request->now_ms - unread_for_ms(socket_of(connection));
    request->parameters = arena_array(&request->arena, sizeof(struct parameter));
    request->output = output_create(&request->arena);
    request->reply = request->output->text;
    request->finish = finish;
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, request);
    return exchange;
}

static void drop_body(struct exchange *exchange)
{
    GString *body = g_steal_pointer(&exchange->request.body);
    if (body) {
        exchange->server->buffered_bytes -= body->len;
        g_string_free(body, TRUE);
    }
    exchange->server->spooled_bytes -= exchange->request.spool.size_bytes;
    spool_close(&exchange->request.spool);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)connection;
    (void)reason;
    struct server *server = context;
    struct exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;
    if (exchange->handed_off && !exchange->is_answered) /* Its client has left. */
        request_counts_add(&server->counts, &exchange->request, exchange->route);
    server->unanswered -= exchange->handed_off;
    server->reply_bytes -= exchange->reply_bytes;
    slow_clients_await_request(&server->slow_clients, exchange->peer);
    drop_body(exchange);
    g_clear_error(&exchange->request.error);
    arena_clear(&exchange->request.arena);
    g_free(exchange);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **peer,
                          enum MHD_ConnectionNotificationCode event)
{
    struct slow_clients *slow_clients = &((struct server *)context)->slow_clients;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *peer = slow_clients_admit(slow_clients, socket_of(connection));
    else
        slow_clients_forget(slow_clients, *peer);
}

static bool check_body_size(const struct route *route, size_t size, GError **error)
{
    if (route && route->spools)
        return size <= MAX_DEBUG_FILE_BYTES ||
               FAIL(error, FAILURE_TOO_LARGE,
                    "the file is larger than the limit of %zu MiB; shrink it with objcopy --only-keep-debug "
                    "--compress-debug-sections",
                    MAX_DEBUG_FILE_BYTES / MIB);
    return size <= memory_limit(MEMORY_BODY) ||
           FAIL(error, FAILURE_TOO_LARGE, "the body is larger than the limit of %zu MiB; split the profile",
                memory_limit(MEMORY_BODY) / MIB);
}

static const char *base_url_of(const struct server *server, struct request *request)
{
    const char *host = request_header(request, "Host");
    return server->access.public_url
               ? server->access.public_url
               : arena_printf(&request->arena, "%s://%s", server->access.tls.key ? "https" : "http",
                              host ? host : server->listener.authority);
}

/* All that the headers alone can decide. */
static bool admit(struct exchange *exchange, const char *method, GError **error)
{
    struct request *request = &exchange->request;
    const char *length = request_header(request, "Content-Length");
    size_t body_size = length ? g_ascii_strtoull(length, NULL, 10) : 0;
    request->body = g_string_sized_new(MIN(body_size, PRESIZED_BODY_BYTES));
    g_autoptr(GError) refusal = NULL;
    bool routed = route_find(exchange->server->routes, request, method, &exchange->route, &refusal);
    request->base_url = base_url_of(exchange->server, request);
    if (!check_body_size(exchange->route, body_size, error) ||
        !access_check(&exchange->server->access, request, exchange->route, method, error))
        return false;
    if (!routed)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return routed && (!exchange->route->spools || spool_open(&request->spool, error));
}

static bool spool_body(struct exchange *exchange, const char *bytes, size_t size, GError **error)
{
    struct spool *spool = &exchange->request.spool;
    if (!check_body_size(exchange->route, spool->size_bytes + size, error))
        return false;
    if (exchange->server->spooled_bytes + size > MAX_SPOOLED_BYTES)
        return FAIL(error, FAILURE_UNAVAILABLE, "too many debug files are arriving at once; try again");
    if (!spool_append(spool, bytes, size, error))
        return false;
    exchange->server->spooled_bytes += size;
    return true;
}

static bool buffer_body(struct exchange *exchange, const char *bytes, size_t size, GError **error)
{
    if (!check_body_size(exchange->route, exchange->request.body->len + size, error))
        return false;
    if (exchange->server->buffered_bytes + size > memory_limit(MEMORY_BODIES))
        return FAIL(error, FAILURE_UNAVAILABLE, "too many large uploads are arriving at once; try again");
    exchange->server->buffered_bytes += size;
    g_string_append_len(exchange->request.body, bytes, (gssize)size);
    return true;
}

/* A query's own limit ends with the query, and its reply lasts until a client has read it. */
static bool hold_reply(struct exchange *exchange, GError **error)
{
    struct server *server = exchange->server;
    size_t size_bytes = output_held_bytes(exchange->request.output);
    if (size_bytes <= SMALL_REPLY_BYTES || !exchange->route->read)
        return true;
    if (server->reply_bytes > 0 && server->reply_bytes + size_bytes > (size_t)server->limits.memory_bytes)
        return FAIL(error, FAILURE_UNAVAILABLE, "too many large replies are waiting to be read; try again");
    server->reply_bytes += exchange->reply_bytes = size_bytes;
    return true;
}

/* Called once with the headers, once for each piece of the body, once at its end, and again on resuming. A
 * reply can be queued only at the start or the end. At the start that also closes the connection, which may
 * lose the reply, so only a body that is too large to wait for is refused there. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state)
{
    bool at_start = !*state;
    if (at_start)
        *state = exchange_create(context, connection, path, version);
    struct exchange *exchange = *state;
    GError **error = &exchange->request.error;

    if (at_start) {
        /* One that is refused, or that anyone may make, stays idle, and so cannot keep a place from another.
         */
        if (admit(exchange, method, error) && !route_is_public(exchange->route))
            slow_clients_await_bytes(&exchange->server->slow_clients, exchange->peer);
        if (!*error || (*error)->code != FAILURE_TOO_LARGE)
            return MHD_YES;
    } else if (*size > 0) {
        slow_clients_allow_bytes(exchange->peer, *error || route_is_public(exchange->route) ? 0 : *size);
        if (!*error && !(exchange->route->spools ? spool_body : buffer_body)(exchange, bytes, *size, error))
            drop_body(exchange);
        *size = 0;
        return MHD_YES;
    } else if (!exchange->handed_off && !*error && !exchange->route->text && hand_off(exchange, error)) {
        return MHD_YES;
    }
    if (exchange->handed_off) {
        slow_clients_await_bytes(&exchange->server->slow_clients, exchange->peer);
        if (!*error && hold_reply(exchange, error))
            slow_clients_allow_bytes(exchange->peer, output_length(exchange->request.output));
    }
    exchange->request.is_last =
        exchange->server->slow_clients.count > KEPT_CONNECTIONS && !exchange->server->access.tls.key;
    exchange->is_answered = true;
    request_counts_add(&exchange->server->counts, &exchange->request, exchange->route);
    return response_send(connection, &exchange->request, exchange->route);
}

/* Every agent may keep a connection open, and the usual soft limit would stop at a thousand of them. */
static unsigned raise_connection_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return CLAMP(limit.rlim_cur, 2 * RESERVED_DESCRIPTORS, MAX_CONNECTIONS + RESERVED_DESCRIPTORS) -
           RESERVED_DESCRIPTORS;
}

static void await_work(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms = MAX_SLEEP_MS;
    MHD_get_timeout(server->daemon, &timeout_ms);
    struct pollfd events[] = {
        {.fd = server->wake_fd, .events = POLLIN},
        {.fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, .events = POLLIN},
    };
    if (poll(events, G_N_ELEMENTS(events), (int)MIN(timeout_ms, MAX_SLEEP_MS)) > 0 && events[0].revents)
        eventfd_read(server->wake_fd, &(eventfd_t){0});
}

/* libmicrohttpd has a loop of its own, but as of 0.9.75, when a multiple of 128 connections become ready at
 * once it goes back to sleep without serving them. MHD_run never sleeps. */
static void *serve_connections(void *context)
{
    struct server *server = context;
    int64_t linger_until_us = 0;
    do {
        await_work(server);
        if (server->suspended > 0 || !server->stopping)
            linger_until_us = g_get_monotonic_time() + LINGER_US;
        for (struct exchange *exchange; (exchange = g_async_queue_try_pop(server->finished));) {
            server->suspended--;
            server->queries -= exchange->route->read != NULL;
            MHD_resume_connection(exchange->request.connection);
        }
        MHD_run(server->daemon);
        slow_clients_sweep(&server->slow_clients);
    } while (!server->stopping || server->suspended > 0 ||
             (server->unanswered > 0 && g_get_monotonic_time() < linger_until_us));
    return NULL;
}

static struct MHD_Daemon *start_daemon(struct server *server)
{
    const struct tls *tls = &server->access.tls;
    unsigned connections = raise_connection_limit();
    /* libmicrohttpd stops accepting at its limit, so room is made before that. */
    server->slow_clients.capacity = connections - SPARE_CONNECTIONS;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listener.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, connections, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {tls->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)tls->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)tls->certificates},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls->key ? MHD_USE_TLS : 0), 0, NULL,
                            NULL, on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

bool server_start(const struct listener *listener, const struct access *access, struct query_limits limits,
                  const struct route *routes, struct query_data data, struct server **out, GError **error)
{
    struct server *server = g_new0(struct server, 1);
    size_t workers = CLAMP(g_get_num_processors(), 2, MAX_WORKERS);
    server->listener = *listener;
    server->access = *access;
    server->limits = limits;
    server->routes = routes;
    server->data = data;
    server->indexes = workers_create("index", INDEX_WORKERS, 0, 0, run_write);
    server->writes = workers_create("decode", workers, 0, 0, run_write);
    server->reads = query_pool_create(limits, workers);
    server->scrapes = workers_create("scrape", 1, 0, 0, run_scrape);
    server->finished = g_async_queue_new();
    server->wake_fd = eventfd(0, EFD_CLOEXEC);
    if (server->wake_fd < 0 || !(server->daemon = start_daemon(server))) {
        server_stop(server);
        return FAIL(error, FAILURE_INTERNAL,
                    "cannot start serving HTTP; is the process out of file descriptors?");
    }
    server->thread = g_thread_new("http", serve_connections, server);
    *out = server;
    return true;
}

void server_stop(struct server *server)
{
    if (server->thread) {
        server->stopping = true;
        eventfd_write(server->wake_fd, 1);
        g_thread_join(server->thread);
        MHD_stop_daemon(server->daemon);
    }
    workers_destroy(server->writes);
    query_pool_destroy(server->reads);
    workers_destroy(server->indexes);
    workers_destroy(server->scrapes);
    g_async_queue_unref(server->finished);
    if (server->wake_fd >= 0)
        close(server->wake_fd);
    g_free(server);
}
