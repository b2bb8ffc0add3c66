#include "symbols/indexer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/blob.h"
#include "base/limits.h"
#include "base/text.h"
#include "symbols/child.h"

#define READ_BYTES (64 * 1024)
#define CANCEL_CHECK_MS 100
/* From the dynamic loader, as when an upgrade has removed a library. */
#define EXIT_CANNOT_LOAD 127
/* The child limits its own CPU time. This is for one that waits instead, as on a file server that is away. */
#define MAX_WAIT_US (2 * MAX_INDEXING_S * G_TIME_SPAN_SECOND)

/* It gets no descriptor of the server's, and of its environment only what the program needs to start. */
static int spawn(struct arena *arena, const char *const *arguments, int input_fd, int output_fd, pid_t *pid)
{
    const char *libraries = g_getenv("LD_LIBRARY_PATH");
    char *environment[] = {libraries ? arena_printf(arena, "LD_LIBRARY_PATH=%s", libraries) : NULL, NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int result = posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

/* Until the child closes its end, which it does by exiting. */
static bool collect(int fd, const atomic_bool *cancel, GString *out, GError **error)
{
    for (int64_t deadline_us = g_get_monotonic_time() + MAX_WAIT_US;;) {
        if (*cancel)
            return FAIL(error, FAILURE_UNAVAILABLE, "the server is stopping; try again");
        if (g_get_monotonic_time() > deadline_us)
            return FAIL(error, FAILURE_UNAVAILABLE, "the server is too busy to read the file; try again");
        if (out->len > MAX_INDEX_BYTES)
            return FAIL(error, FAILURE_TOO_LARGE, "the file's index is larger than the limit of %zu MiB",
                        MAX_INDEX_BYTES / MIB);
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        uint8_t *at = blob_reserve(out, READ_BYTES);
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, at, READ_BYTES));
        blob_commit(out, at + MAX(size, 0));
        if (size <= 0)
            return true;
    }
}

static bool check_status(struct arena *arena, int status, const GString *said, GError **error)
{
    if (status == 0)
        return true;
    int failure = WIFEXITED(status) ? WEXITSTATUS(status) - INDEX_CHILD_FAILED : -1;
    if (failure == FAILURE_DEBUG_FILE || failure == FAILURE_PARAMETER || failure == FAILURE_INTERNAL ||
        failure == FAILURE_NOT_FOUND)
        return FAIL(error, failure, "%.1000s", text_printable(arena, said->str));
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_CANNOT_LOAD)
        return FAIL(error, FAILURE_INTERNAL,
                    "the process that reads debug files did not start; restart the server");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
        return FAIL(error, FAILURE_DEBUG_FILE,
                    "the file is damaged, or takes more time to read than its size allows");
    return FAIL(error, FAILURE_DEBUG_FILE,
                "the file is damaged, or takes more memory to read than there is for it");
}

static bool run_child(struct arena *arena, const char *const *arguments, int input_fd,
                      const atomic_bool *cancel, GString *said, GError **error)
{
    int ends[2], status = 0;
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, FAILURE_UNAVAILABLE, "cannot start reading the file: %s", g_strerror(errno));
    int result = spawn(arena, arguments, input_fd, ends[1], &pid);
    close(ends[1]);
    bool collected = result == 0 ? collect(ends[0], cancel, said, error)
                                 : FAIL(error, FAILURE_UNAVAILABLE, "cannot start reading the file: %s",
                                        g_strerror(result));
    close(ends[0]);
    if (result == 0) {
        if (!collected)
            kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    return collected && check_status(arena, status, said, error);
}

bool indexer_run(struct arena *arena, struct debug_source source, const atomic_bool *cancel,
                 struct debug_index *out, struct cursor *bytes, GError **error)
{
    const char *upload[] = {"emberline", INDEX_CHILD_COMMAND, "upload",
                            arena_printf(arena, "%zu", source.supplement_at), NULL};
    const char *installed[] = {"emberline",      INDEX_CHILD_COMMAND, "installed",
                               source.debug_dir, source.build_id,     NULL};
    GString *said = arena_string(arena);
    if (!run_child(arena, source.fd >= 0 ? upload : installed, source.fd, cancel, said, error))
        return false;
    *bytes = cursor_over(said->str, said->len);
    return debug_index_read(arena, *bytes, out) ||
           FAIL(error, FAILURE_DEBUG_FILE, "the file is damaged: its index makes no sense");
}

bool indexer_identify(struct arena *arena, int fd, const atomic_bool *cancel, struct debug_identity *out,
                      GError **error)
{
    const char *arguments[] = {"emberline", INDEX_CHILD_COMMAND, "identify", NULL};
    GString *said = arena_string(arena);
    if (!run_child(arena, arguments, fd, cancel, said, error))
        return false;
    char *rest = said->str;
    out->build_id = strsep(&rest, " ");
    out->supplement_id = rest && is_build_id(rest) ? rest : NULL;
    return true;
}
