#include "outside/lockdown.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/sanitizer.h"
#include "outside/rights.h"

#define NOBODY 65534
#define MOST_MEMORY_BYTES (1024 * MIB)
#define MOST_FILES 4

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), ALLOW
#define ALLOW_CALL_IF(name, argument, test, value)                                                           \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 4), LOAD(args[argument]),                             \
        BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), ALLOW, REFUSE

/* A host may have sent a file that is open for writing. Emulators such as qemu-user have no seccomp, and
 * there the rest has to do. */
static void filter_system_calls(void)
{
    struct sock_filter filter[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        REFUSE,
        LOAD(nr),
        ALLOW_CALL(pread64),
        ALLOW_CALL(fstat),
        ALLOW_CALL(close),
        ALLOW_CALL(brk),
        ALLOW_CALL(mremap),
        ALLOW_CALL(munmap),
        ALLOW_CALL(exit_group),
        ALLOW_CALL(sysinfo),     /* For qsort. */
        ALLOW_CALL(sigaltstack), /* For AddressSanitizer. */
        ALLOW_CALL_IF(mmap, 3, BPF_JSET, MAP_ANONYMOUS),
        ALLOW_CALL_IF(recvmsg, 0, BPF_JEQ, STDIN_FILENO),
        ALLOW_CALL_IF(recvfrom, 0, BPF_JEQ, STDIN_FILENO),
        ALLOW_CALL_IF(sendto, 0, BPF_JEQ, STDIN_FILENO),
        REFUSE,
    };
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LEN(filter), filter});
}

static void limit(int resource, rlim_t most)
{
    rlim_t lower = MIN(most, kernel_limit(resource));
    setrlimit(resource, &(struct rlimit){lower, lower});
}

bool lockdown_enter(void)
{
    /* These fail for an ordinary user, and in a namespace that has no other. */
    KERNEL(setgroups, 0, NULL);
    KERNEL(setresgid, NOBODY, NOBODY, NOBODY);
    KERNEL(setresuid, NOBODY, NOBODY, NOBODY);
    if (!rights_drop_capabilities() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_NOFILE, MOST_FILES);
    if (!sanitizer_is_present()) /* It has reserved terabytes. */
        limit(RLIMIT_AS, MOST_MEMORY_BYTES);
    filter_system_calls();
    return true;
}
