#include "outside/attach/refusal.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVILEGE "root, or CAP_SYS_PTRACE with CAP_DAC_READ_SEARCH"

static int yama_scope(void)
{
    char digit = '0';
    int file = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool is_read = read(file, &digit, 1) == 1;
    close(file);
    return is_read ? digit - '0' : 0;
}

/* The first of the real, effective and saved ids that is not `ours`, or else `ours`. */
static unsigned long other_id(const struct status *status, const char *name, unsigned long ours)
{
    char *text = (char *)status_text(status, name);
    unsigned long id = ours;
    for (int i = 0; i < 3 && id == ours; i++)
        id = strtoul(text, &text, 10);
    return id;
}

/* The files of a process that is not dumpable are root's. */
static bool is_dumpable(const struct target *target)
{
    struct stat file;
    return fstatat(target->folder, "status", &file, 0) != 0 || file.st_uid == geteuid();
}

static void own_status(struct status *out)
{
    struct target self;
    out->text[0] = '\0';
    if (!target_open(&self, getpid()))
        return;
    if (!target_status(&self, self.pid, out))
        out->text[0] = '\0';
    target_close(&self);
}

bool refusal_explain(const struct target *target, pid_t tid, struct outcome *out)
{
    struct status theirs, ours;
    if (!target_status(target, tid, &theirs))
        return outcome_fail(out, INJECT_GONE, "it has ended");
    own_status(&ours);
    uint64_t capabilities = status_number(&ours, "CapEff", 16),
             tracer = status_number(&theirs, "TracerPid", 10);
    bool is_capable = capabilities >> CAP_SYS_PTRACE & 1;
    bool reads_all = capabilities & (1 << CAP_DAC_READ_SEARCH | 1 << CAP_DAC_OVERRIDE);
    unsigned long user = other_id(&theirs, "Uid", getuid()), group = other_id(&theirs, "Gid", getgid());
    int scope = yama_scope();

    if (tracer)
        return outcome_fail(out, INJECT_REFUSED, "it is already traced, by process %lu", tracer);
    if (scope >= 3)
        return outcome_fail(out, INJECT_REFUSED,
                            "it cannot be traced, since kernel.yama.ptrace_scope is 3 until the next boot");
    if (!is_capable || !reads_all) {
        if (user != getuid())
            return outcome_fail(out, INJECT_REFUSED, "it runs as user %lu: be that user, or " PRIVILEGE,
                                user);
        if (group != getgid())
            return outcome_fail(out, INJECT_REFUSED, "it runs in group %lu, so tracing it takes " PRIVILEGE,
                                group);
        if (status_number(&theirs, "CapPrm", 16) & ~capabilities && !is_capable)
            return outcome_fail(out, INJECT_REFUSED,
                                "it has capabilities that we lack, so tracing it takes CAP_SYS_PTRACE");
        if (!is_dumpable(target))
            return outcome_fail(
                out, INJECT_REFUSED,
                "it is not dumpable, as after a change of user, so tracing it takes " PRIVILEGE);
    }
    if (!is_capable && scope > 0)
        return outcome_fail(out, INJECT_REFUSED,
                            "it cannot be traced while kernel.yama.ptrace_scope is %d: be root, have "
                            "CAP_SYS_PTRACE, or set that to 0",
                            scope);
    if (!is_capable)
        return outcome_fail(out, INJECT_REFUSED, "it cannot be traced without CAP_SYS_PTRACE");
    return outcome_fail(out, INJECT_REFUSED,
                        "it cannot be traced even with CAP_SYS_PTRACE: a security module, a seccomp filter "
                        "or a user namespace around Emberline forbids it");
}
