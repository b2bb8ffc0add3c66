/* The two functions through which programs and libseccomp install a seccomp filter. Any other use of them
 * costs a few instructions, and touches no thread-local storage, which a child of clone may lack. */
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "control/confinement.h"
#include "control/recording.h"
#include "interpose/interpose.h"

struct request {
    struct installation installation; /* first */
    long number, arguments[5];
    long result;
};

static bool make_request(struct installation *installation)
{
    struct request *request = (struct request *)installation;
    const long *arguments = request->arguments;
    request->result =
        NEXT(syscall)(request->number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    /* It gives a listener's descriptor if asked, and otherwise the id of a thread that could not follow. */
    bool gives_descriptor = request->number == SYS_seccomp && arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    return gives_descriptor ? request->result >= 0 : request->result == 0;
}

/* Both calls take the operation, a mode or flags, and then the filter. */
static NOINLINE long confine(long number, long operation, long detail, long filter)
{
    bool is_prctl = number == SYS_prctl;
    bool is_strict = is_prctl
                         ? detail == SECCOMP_MODE_STRICT
                         : (unsigned)operation == SECCOMP_SET_MODE_STRICT && !(unsigned)detail && !filter;
    bool is_filter =
        is_prctl ? detail == SECCOMP_MODE_FILTER : (unsigned)operation == SECCOMP_SET_MODE_FILTER;
    struct request request = {
        .installation = {is_strict ? NULL : (const struct sock_fprog *)filter,
                         !is_prctl && detail & SECCOMP_FILTER_FLAG_TSYNC, make_request},
        .number = number,
        .arguments = {operation, detail, filter},
    };
    if (is_strict || (is_filter && filter))
        confinement_install(&request.installation);
    else
        make_request(&request.installation);
    return request.result;
}

/* The host is to get a signal for each system call that is not the C library's, or for all. */
static int dispatch_to_user(int option, long a, long b, long c, long d)
{
    struct request request = {{.install = make_request}, SYS_prctl, {option, a, b, c, d}, 0};
    confinement_install(&request.installation);
    return (int)request.result;
}

int wrapped_prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP)
        return (int)confine(SYS_prctl, option, a, b);
    if (option == PR_SET_SYSCALL_USER_DISPATCH && a != PR_SYS_DISPATCH_OFF)
        return dispatch_to_user(option, a, b, c, d);
    /* The collector is named as the process registers, which must not come later and undo the host's choice.
     */
    if (option == PR_SET_PTRACER)
        recording_open();
    if (option == PR_SET_TSC && a == PR_TSC_SIGSEGV)
        STORE_RELAXED(clock_is_coarse, true);
    return NEXT(prctl)(option, a, b, c, d);
}

/* Only a child that has the same stack and storage comes back here in a state to do anything. */
static NOINLINE long clone_like_fork(long flags, long a, long b, long c)
{
    long child = NEXT(syscall)(SYS_clone, flags, 0L, a, b, c);
    if (child == 0)
        recording_leave_parent_unannounced();
    return child;
}

long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp || (number == SYS_prctl && (int)a == PR_SET_SECCOMP))
        return confine(number, a, b, c);
    if (number == SYS_clone && !(a & (CLONE_VM | CLONE_SETTLS)) && !b)
        return clone_like_fork(a, c, d, e);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

/* The C library declares them with variable arguments, which on these machines are passed like any others. */
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wattribute-alias"
WRAPPER __typeof__(prctl) prctl __attribute__((alias("wrapped_prctl")));
WRAPPER __typeof__(syscall) syscall __attribute__((alias("wrapped_syscall")));
