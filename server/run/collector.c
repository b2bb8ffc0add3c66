#include "run/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "run/preload.h"

#define READY_TIMEOUT_MS 5000

static int listen_at(const char *folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *end = stpcpy(folder ? stpcpy(address.sun_path, folder) : address.sun_path + 1, name);
    int stream = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The command may become any user. */
    mode_t mask = umask(0);
    bool is_bound =
        stream >= 0 && bind(stream, (struct sockaddr *)&address, (socklen_t)(end - (char *)&address)) == 0;
    umask(mask);
    if (is_bound && listen(stream, COLLECTOR_BACKLOG) == 0)
        return stream;
    if (stream >= 0)
        close(stream);
    return -1;
}

static const char *random_hex(struct arena *arena, size_t digits)
{
    uint8_t bytes[COLLECTOR_SECRET_BYTES / 2];
    return getrandom(bytes, digits / 2, 0) == (ssize_t)digits / 2 ? text_hex(arena, bytes, digits / 2) : NULL;
}

static void export_address(const struct collector_address *address, const char *destination)
{
    g_autofree char *text =
        g_strdup_printf("%s:%s:%u:%d:%" PRIu64 ":%" PRIu64 ":%s", address->name, address->secret,
                        address->user, address->pid, address->network, address->made_ns, destination);
    g_setenv(COLLECTOR_VARIABLE, text, TRUE);
}

static _Noreturn void become_collector(const char *program, int files[3])
{
    setsid();
    for (int i = 0; i < 3; i++)
        files[i] = fcntl(files[i], F_DUPFD, COLLECTOR_PATH_SOCKET + 1);
    for (int i = 0; i < 3; i++)
        if (dup2(files[i], COLLECTOR_CHANNEL + i) < 0)
            close(COLLECTOR_CHANNEL + i);
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) != 0)
        dup2(null, STDERR_FILENO);
    closefrom(COLLECTOR_PATH_SOCKET + 1);
    g_unsetenv("LD_PRELOAD");
    if (chdir("/") == 0)
        execl(program, program, NULL);
    _exit(EXIT_FAILURE);
}

/* Returns its id, or -1. A go-between says on the channel what that is. */
static pid_t fork_collector(const char *program, int files[3], int channel, bool is_detached)
{
    pid_t first = fork(), pid = first == 0 && is_detached ? fork() : first;
    if (pid == 0)
        become_collector(program, files);
    if (first == 0)
        _exit(send(files[0], &pid, sizeof pid, MSG_NOSIGNAL) < 0);
    if (first > 0 && is_detached) {
        waitpid(first, NULL, 0);
        if (recv(channel, &pid, sizeof pid, MSG_DONTWAIT) != sizeof pid)
            pid = -1;
    }
    return pid;
}

bool collector_start(struct collector *collector, const char *destination, bool is_detached, GError **error)
{
    SCOPED_ARENA(arena);
    const char *program = preload_find_collector(&arena, error);
    if (!program)
        return false;
    const char *name = random_hex(&arena, 16), *secret = random_hex(&arena, COLLECTOR_SECRET_BYTES);
    struct collector_address address = {.user = geteuid()};
    g_snprintf(address.name, sizeof address.name, "emberline-%s", name ? name : "");
    g_strlcpy(address.secret, secret ? secret : "", sizeof address.secret);
    int ends[2], files[3] = {-1, name && secret ? listen_at(NULL, address.name) : -1, -1};
    if (files[1] < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, FAILURE_INTERNAL, "cannot listen on a local socket: %s", g_strerror(errno));
    files[0] = ends[1];
    files[2] = listen_at(COLLECTOR_SOCKET_FOLDER, address.name);
    struct stat made;
    if (files[2] >= 0 && stat(arena_printf(&arena, COLLECTOR_SOCKET_FOLDER "%s", address.name), &made) == 0)
        address.made_ns = (uint64_t)made.st_ctim.tv_sec * 1000000000 + (uint64_t)made.st_ctim.tv_nsec;
    getsockopt(files[1], SOL_SOCKET, SO_NETNS_COOKIE, &address.network, &(socklen_t){sizeof address.network});
    export_address(&address, destination);

    *collector = (struct collector){.pid = fork_collector(program, files, ends[0], is_detached),
                                    .channel = ends[0],
                                    .since_ns = (uint64_t)g_get_monotonic_time() * 1000};
    int reason = errno;
    memcpy(collector->name, address.name, sizeof address.name);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    if ((address.pid = collector->pid) > 0) {
        export_address(&address, destination);
        return true;
    }
    collector_remove_socket(collector);
    g_unsetenv(COLLECTOR_VARIABLE);
    return FAIL(error, FAILURE_INTERNAL, "cannot start a process: %s", g_strerror(reason));
}

void collector_tell(const struct collector *collector, const struct launch_news *news)
{
    send(collector->channel, news, sizeof *news, MSG_NOSIGNAL);
}

void collector_begin(const struct collector *collector, struct launch_news news)
{
    news.since_ns = collector->since_ns;
    news.has_no_recorder = collector->has_no_recorder;
    news.wants_kernel = collector->wants_kernel;
    collector_tell(collector, &news);
    if (launch_waits_for_collector(&news) &&
        poll(&(struct pollfd){collector->channel, POLLIN, 0}, 1, READY_TIMEOUT_MS) == 1)
        recv(collector->channel, &(enum notice_kind){0}, sizeof(enum notice_kind), 0);
}

void collector_remove_socket(const struct collector *collector)
{
    g_autofree char *path = g_strconcat(COLLECTOR_SOCKET_FOLDER, collector->name, NULL);
    unlink(path);
}
