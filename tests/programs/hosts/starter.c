/* usage: starter HOW PROGRAM [root=FOLDER] [user=ID] [move=FOLDER]
 * Starts a program in one of the ways that there are, and ends with its status. */
#include <fcntl.h>
#include <spawn.h>
#include <ucontext.h>

#include "host.h"

#ifdef OLD_SPAWN
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
#endif

static char *arguments[2];
static posix_spawn_file_actions_t actions;

static int by_spawn(__typeof__(posix_spawn) *spawn)
{
    pid_t child;
    int error = spawn(&child, *arguments, &actions, NULL, arguments, environ);
    return error ? error : WEXITSTATUS(status_of(child));
}

static int by_vfork(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject. */
    if (child == 0) {
        execve(*arguments, arguments, environ);
        _exit(127);
    }
    return WEXITSTATUS(status_of(child));
}

static long mapped_pages(void)
{
    char text[64] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtol(text, NULL, 10);
}

static int by_many_vforks(void)
{
    by_vfork();
    long before = mapped_pages();
    by_vfork();
    int status = by_vfork();
    CHECK(mapped_pages() == before);
    return status;
}

static int by_popen(void)
{
    FILE *stream = popen(*arguments, "w");
    CHECK(stream);
    return WEXITSTATUS(pclose(stream));
}

static void exec_by_name(void)
{
    execvp(*arguments, arguments);
}

static int on_a_small_stack(void)
{
    static ucontext_t context;
    CHECK(getcontext(&context) == 0);
    context.uc_stack = map_stack(4096);
    makecontext(&context, exec_by_name, 0);
    return setcontext(&context);
}

static void apply(const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    if (*setting == 'r')
        CHECK(chroot(value) == 0 && chdir("/") == 0);
    else if (*setting == 'm')
        CHECK(posix_spawn_file_actions_addchdir_np(&actions, value) == 0);
    else /* As setpriv does, it keeps until the exec the capabilities with which it can read any file. */
        CHECK(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setuid(strtoul(value, NULL, 10)) == 0);
}

#define WAY(name, expression)                                                                                \
    if (strcmp(argv[1], name) == 0)                                                                          \
    return expression

int main(int argc, char **argv)
{
    char *program = *arguments = argv[2];
    CHECK(posix_spawn_file_actions_init(&actions) == 0);
    CHECK(posix_spawn_file_actions_adddup2(&actions, 1, 1) == 0);
    for (int i = 3; i < argc; i++)
        apply(argv[i]);
    WAY("execve", execve(program, arguments, environ));
    WAY("execle", execle(program, program, NULL, environ));
    WAY("execvp", execvp(program, arguments));
    WAY("execlp", execlp(program, program, NULL));
    WAY("fexecve", fexecve(open(program, O_RDONLY), arguments, environ));
    WAY("fexecve-path", fexecve(open(program, O_PATH), arguments, environ));
    WAY("execveat", execveat(open("..", O_PATH), program, arguments, environ, 0));
    WAY("vfork", by_vfork());
    WAY("many-vforks", by_many_vforks());
    WAY("small-stack", on_a_small_stack());
    WAY("posix_spawn", by_spawn(posix_spawn));
    WAY("posix_spawnp", by_spawn(posix_spawnp));
    WAY("system", WEXITSTATUS(system(program)));
    WAY("popen", by_popen());
    abort();
}
