#include "perf/refusal.h"

#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/kernel.h"
#include "base/warning.h"

enum {
    /* The highest kernel.perf_event_paranoid that allows each to anyone. */
    PARANOIA_FOR_SAMPLES = 2,
    PARANOIA_FOR_KERNEL = 1,
    TEXT_BYTES = 256,
};

static int kernel_setting(const char *name)
{
    char path[64], text[16] = "";
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    FILE *file = fopen(path, "re");
    bool is_read = file && fgets(text, sizeof text, file);
    if (file)
        fclose(file);
    return is_read ? (int)strtol(text, NULL, 10) : 0;
}

static bool has_capability(unsigned number)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    KERNEL(capget, &header, sets);
    return sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number);
}

/* With no attributes the kernel's own answer is EFAULT, so any other is a filter's. */
static bool is_filtered(void)
{
    return prctl(PR_GET_SECCOMP) > 0 && KERNEL(perf_event_open, NULL, 0, -1, -1, 0) != -EFAULT;
}

static const char *explain_paranoia(int highest, char text[TEXT_BYTES])
{
    snprintf(text, TEXT_BYTES,
             "kernel.perf_event_paranoid is %d. Set it to %d, or run emberline as root or with CAP_PERFMON",
             kernel_setting("perf_event_paranoid"), highest);
    return text;
}

static const char *explain(int error, char text[TEXT_BYTES])
{
    if (error == ENOBUFS)
        return "no memory can be locked for the samples. Raise kernel.perf_event_mlock_kb or \"ulimit -l\", "
               "or "
               "give emberline CAP_IPC_LOCK";
    if (error == EMFILE)
        return "each running thread takes a descriptor for each processor, and there are too few. Raise "
               "\"ulimit -Hn\"";
    if (is_filtered())
        return "a seccomp filter refuses perf_event_open. Allow that call, which Docker does for a container "
               "that has CAP_PERFMON";
    if (error == ENOSYS)
        return "the kernel has no perf_event_open (CONFIG_PERF_EVENTS)";
    bool is_denied = error == EACCES || error == EPERM;
    if (is_denied && kernel_setting("perf_event_paranoid") > PARANOIA_FOR_SAMPLES &&
        !has_capability(CAP_SYS_ADMIN))
        return explain_paranoia(PARANOIA_FOR_SAMPLES, text);
    if (is_denied && !has_capability(CAP_PERFMON))
        return "it is another user's, or has changed its privileges. Run emberline as root, or with "
               "CAP_PERFMON";
    snprintf(text, TEXT_BYTES, "perf_event_open fails: %s%s", strerrordesc_np(error),
             is_denied
                 ? ". CAP_PERFMON counts only outside a user namespace, and a security module may refuse too"
                 : "");
    return text;
}

void refusal_of_samples(int error, const char *program)
{
    char text[TEXT_BYTES];
    warning_post(WARNING_NO_PERF, "CPU time in %s is shown as [unsampled], because %s", program,
                 explain(error, text));
}

void refusal_of_kernel_frames(void)
{
    char text[TEXT_BYTES];
    warning_post(WARNING_KERNEL, "there will be no kernel frames, because %s",
                 is_filtered() || KERNEL(perf_event_open, NULL, 0, -1, -1, 0) == -ENOSYS
                     ? explain(ENOSYS, text)
                     : explain_paranoia(PARANOIA_FOR_KERNEL, text));
}

void refusal_of_kernel_names(void)
{
    warning_post(
        WARNING_KERNEL,
        "kernel frames are shown as one [kernel], because /proc/kallsyms shows no addresses. That takes "
        "CAP_SYSLOG, and kernel.kptr_restrict under 2 (it is %d)",
        kernel_setting("kptr_restrict"));
}
