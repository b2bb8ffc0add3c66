#include "outside/parser.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/passed_files.h"
#include "outside/parser_child.h"

/* For a child to end once it has been killed. One that is waiting for a file system may never do so. */
#define END_WAIT_MS 200

static uint64_t all_cpu_ns;

/* It gets no variable but the loader's: the others hold the token and the secret. */
static int spawn(struct parser *parser, int stream)
{
    static const char needed[] = "LD_LIBRARY_PATH=";
    char *arguments[] = {(char *)parser->name, NULL}, *variables[] = {NULL, NULL};
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, needed, strlen(needed)) == 0)
            *variables = *variable;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    /* If that were ignored, the child's id could pass to another process before it is killed. */
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawn(&parser->pid, "/proc/self/exe", &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

void parser_start(struct parser *parser)
{
    int ends[2];
    if (parser->pid || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    if (spawn(parser, ends[1]) == 0) {
        parser->stream = ends[0];
    } else {
        parser->pid = 0;
        close(ends[0]);
    }
    close(ends[1]);
}

static void note_cpu_time(struct parser *parser)
{
    uint64_t before_ns = parser->cpu_ns;
    clock_advance(&parser->cpu_ns, clock_cpu_ns(clock_of_process(parser->pid)));
    all_cpu_ns += parser->cpu_ns - before_ns;
}

uint64_t parsers_cpu_ns(void)
{
    return all_cpu_ns;
}

void parser_stop(struct parser *parser)
{
    if (!parser->pid)
        return;
    note_cpu_time(parser);
    parser->cpu_ns = 0;
    kill(parser->pid, SIGKILL);
    int pidfd = (int)KERNEL(pidfd_open, parser->pid, 0);
    poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, END_WAIT_MS);
    waitpid(parser->pid, NULL, WNOHANG);
    if (pidfd >= 0)
        close(pidfd);
    close(parser->stream);
    parser->pid = 0;
}

/* After a transfer has failed: whether to try it again. */
static bool await(struct parser *parser, short events)
{
    if (errno != EAGAIN)
        return false;
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(parser->deadline_ns - MIN(now_ns, parser->deadline_ns));
    if (ppoll(&(struct pollfd){parser->stream, events, 0}, 1, &timeout, NULL) != 0 &&
        now_ns < parser->deadline_ns)
        return true;
    patience_lose(&parser->patience);
    return false;
}

bool parser_send(struct parser *parser, const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t more =
            send(parser->stream, (const char *)bytes + done, size_bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (more < 0 && !await(parser, POLLOUT))
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}

bool parser_receive(struct parser *parser, void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t more = recv(parser->stream, (char *)bytes + done, size_bytes - done, MSG_DONTWAIT);
        if (more == 0 || (more < 0 && !await(parser, POLLIN)))
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}

/* One that has died between exchanges, as by the kernel's hand when memory is short, says nothing of this
 * file. */
static bool has_died(const struct parser *parser)
{
    return poll(&(struct pollfd){parser->stream, POLLIN, 0}, 1, 0) == 1;
}

bool parser_begin(struct parser *parser, const void *request, size_t size_bytes, const int *files,
                  size_t file_count)
{
    if (parser->pid && has_died(parser))
        parser_stop(parser);
    parser_start(parser);
    parser->deadline_ns = patience_deadline_ns(&parser->patience);
    struct {
        struct files_header header;
        int files[PARSER_MOST_FILES];
    } control = {.header = files_header_for(file_count)};
    memcpy(control.files, files, file_count * sizeof *files);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)request, size_bytes},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = control.header.bytes};
    return parser->pid &&
           sendmsg(parser->stream, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size_bytes;
}

void parser_end(struct parser *parser, bool has_failed)
{
    if (has_failed)
        parser_stop(parser);
    else
        note_cpu_time(parser);
}
