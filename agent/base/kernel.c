#include "base/kernel.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/gate.h"

static long enter_kernel(long a, long b, long c, long d, long e, long f, long number)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e, x5 __asm__("x5") = f, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
#endif
}

long kernel_call(long a, long b, long c, long d, long e, long f, long number)
{
    GATE_PASS(pass);
    return gate_allows(pass, number) ? enter_kernel(a, b, c, d, e, f, number) : -ENOSYS;
}

long kernel_fstat(int file, struct stat *status)
{
    long result = KERNEL(fstat, file, status);
    return result == -ENOSYS ? KERNEL(newfstatat, file, "", status, AT_EMPTY_PATH) : result;
}

uint64_t kernel_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    KERNEL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}
