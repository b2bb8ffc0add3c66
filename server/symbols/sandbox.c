#include "symbols/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"

struct sandbox_limits sandbox_limits_for(size_t file_bytes)
{
    return (struct sandbox_limits){.memory_bytes = MIN(512 * MIB + 48 * file_bytes, 16384 * MIB),
                                   .cpu_s = MIN(10 + file_bytes / MIB, MAX_INDEXING_S)};
}

static bool limit(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit now;
    return getrlimit(resource, &now) == 0 &&
           setrlimit(resource, &(struct rlimit){MIN(soft, now.rlim_max), MIN(hard, now.rlim_max)}) == 0;
}

/* If the machine runs out of memory before the limit does, the kernel should end this process, not the
 * server. */
static void volunteer_for_oom(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        G_GNUC_UNUSED ssize_t written = write(fd, "1000", 4);
        close(fd);
    }
}

/* The limits stop a parser that has gone astray, and this one that has been taken over. Emulators such as
 * qemu-user have no seccomp, and there the limits have to do. */
static void filter_system_calls(void)
{
    static const int allowed[] = {
        SCMP_SYS(pread64),     SCMP_SYS(write),      SCMP_SYS(brk),     SCMP_SYS(mmap),
        SCMP_SYS(mremap),      SCMP_SYS(munmap),     SCMP_SYS(madvise), SCMP_SYS(mprotect),
        SCMP_SYS(futex),       SCMP_SYS(exit_group), SCMP_SYS(sysinfo), /* For qsort. */
        SCMP_SYS(sigaltstack),                                          /* For AddressSanitizer. */
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    seccomp_load(filter);
    seccomp_release(filter);
}

bool sandbox_enter(struct sandbox_limits limits, GError **error)
{
#ifdef __SANITIZE_ADDRESS__
    limits.memory_bytes = RLIM_INFINITY; /* The sanitizer has reserved terabytes. */
#endif
    g_random_int(); /* GLib opens a file for its seed. */
    volunteer_for_oom();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        !limit(RLIMIT_AS, limits.memory_bytes, limits.memory_bytes) ||
        !limit(RLIMIT_CPU, limits.cpu_s, limits.cpu_s + 1) || !limit(RLIMIT_CORE, 0, 0) ||
        !limit(RLIMIT_NOFILE, 0, 0))
        return FAIL(error, FAILURE_INTERNAL, "cannot limit the process that reads debug files: %s",
                    g_strerror(errno));
    filter_system_calls();
    return true;
}
