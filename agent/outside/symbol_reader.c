#include "outside/symbol_reader.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/passed_files.h"
#include "outside/patience.h"

/* For a child to end once it has been killed. One that is waiting for a file system may never do so. */
#define END_WAIT_MS 200

static struct {
    pid_t pid; /* or 0 */
    int stream;
    uint64_t deadline_ns, cpu_ns, earlier_cpu_ns;
    struct patience patience;
} child = {.patience.full_ns = 5 * SECOND_NS};

/* It gets no variable but the loader's: the others hold the token and the secret. */
static int spawn(int stream)
{
    static const char needed[] = "LD_LIBRARY_PATH=";
    char *arguments[] = {SYMBOL_CHILD_NAME, NULL}, *variables[] = {NULL, NULL};
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, needed, strlen(needed)) == 0)
            *variables = *variable;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    /* If that were ignored, the child's id could pass to another process before it is killed. */
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawn(&child.pid, "/proc/self/exe", &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

void symbol_reader_start(void)
{
    int ends[2];
    if (child.pid || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    if (spawn(ends[1]) == 0) {
        child.stream = ends[0];
    } else {
        child.pid = 0;
        close(ends[0]);
    }
    close(ends[1]);
}

static void note_cpu_time(void)
{
    clock_advance(&child.cpu_ns, child.earlier_cpu_ns + clock_cpu_ns(clock_of_process(child.pid)));
}

uint64_t symbol_reader_cpu_ns(void)
{
    return child.cpu_ns;
}

void symbol_reader_stop(void)
{
    if (!child.pid)
        return;
    note_cpu_time();
    child.earlier_cpu_ns = child.cpu_ns;
    kill(child.pid, SIGKILL);
    int pidfd = (int)KERNEL(pidfd_open, child.pid, 0);
    poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, END_WAIT_MS);
    waitpid(child.pid, NULL, WNOHANG);
    if (pidfd >= 0)
        close(pidfd);
    close(child.stream);
    child.pid = 0;
}

/* After a transfer has failed: whether to try it again. */
static bool await(short events)
{
    if (errno != EAGAIN)
        return false;
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(child.deadline_ns - MIN(now_ns, child.deadline_ns));
    if (ppoll(&(struct pollfd){child.stream, events, 0}, 1, &timeout, NULL) != 0 &&
        now_ns < child.deadline_ns)
        return true;
    patience_lose(&child.patience);
    return false;
}

static bool send_all(const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t more =
            send(child.stream, (const char *)bytes + done, size_bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (more < 0 && !await(POLLOUT))
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}

static bool receive_all(void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t more = recv(child.stream, (char *)bytes + done, size_bytes - done, MSG_DONTWAIT);
        if (more == 0 || (more < 0 && !await(POLLIN)))
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}

static bool send_request(int file, const struct image *image, const struct symtab_query *queries,
                         size_t count)
{
    struct symbol_request request = {.count = count};
    if (image)
        request.image = *image;
    struct {
        struct files_header header;
        int file;
    } control = {files_header_for(1), file};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof file)};
    uint64_t *addresses = calloc(count, sizeof *addresses);
    for (size_t i = 0; addresses && i < count; i++)
        addresses[i] = queries[i].address;
    bool is_sent = addresses &&
                   sendmsg(child.stream, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof request &&
                   send_all(addresses, count * sizeof *addresses);
    free(addresses);
    return is_sent;
}

/* Returns the size of the answer, or 0. */
static size_t decode_answer(const char *bytes, size_t left_bytes, struct symtab_query *query,
                            const struct symtab_query *last)
{
    struct symbol_answer answer;
    if (left_bytes < sizeof answer)
        return 0;
    memcpy(&answer, bytes, sizeof answer);
    if (answer.name_bytes == SYMBOL_AS_BEFORE) {
        query->name = last ? last->name : NULL;
        query->function = last ? last->function : 0;
        return sizeof answer;
    }
    if (answer.name_bytes > MIN(left_bytes - sizeof answer, SYMTAB_MOST_NAME_BYTES) ||
        answer.function > query->address)
        return 0;
    query->name = answer.name_bytes ? strndup(bytes + sizeof answer, answer.name_bytes) : NULL;
    query->function = answer.function;
    return sizeof answer + answer.name_bytes;
}

bool symbol_reader_decode(const char *answers, size_t size_bytes, struct symtab_query *queries, size_t count)
{
    for (size_t i = 0, done = 0, more; i < count; i++, done += more) {
        if (!(more = decode_answer(answers + done, size_bytes - done, &queries[i],
                                   i ? &queries[i - 1] : NULL))) {
            symtab_forget_names(queries, count);
            return false;
        }
    }
    return true;
}

static enum symbol_verdict receive_reply(struct symtab_query *queries, size_t count)
{
    struct symbol_reply reply;
    if (!receive_all(&reply, sizeof reply) || reply.size_bytes > SYMBOL_MOST_REPLY_BYTES)
        return SYMBOLS_FAILED;
    if (reply.verdict != SYMBOLS_READ)
        return reply.size_bytes ? SYMBOLS_FAILED : MIN(reply.verdict, SYMBOLS_FAILED);
    char *answers = malloc(reply.size_bytes);
    bool is_read = answers && receive_all(answers, reply.size_bytes) &&
                   symbol_reader_decode(answers, reply.size_bytes, queries, count);
    free(answers);
    return is_read ? SYMBOLS_READ : SYMBOLS_FAILED;
}

/* One that has died between look-ups, as by the kernel's hand when memory is short, says nothing of this
 * file. */
static bool has_died(void)
{
    return poll(&(struct pollfd){child.stream, POLLIN, 0}, 1, 0) == 1;
}

enum symbol_verdict symbol_reader_look_up(int file, const struct image *image, struct symtab_query *queries,
                                          size_t count)
{
    if (child.pid && has_died())
        symbol_reader_stop();
    symbol_reader_start();
    if (!child.pid)
        return SYMBOLS_FAILED;
    qsort(queries, count, sizeof *queries, compare_keys);
    child.deadline_ns = patience_deadline_ns(&child.patience);
    enum symbol_verdict verdict =
        send_request(file, image, queries, count) ? receive_reply(queries, count) : SYMBOLS_FAILED;
    note_cpu_time();
    if (verdict == SYMBOLS_FAILED)
        symbol_reader_stop();
    return verdict;
}
