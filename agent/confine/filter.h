/* Tells what a seccomp filter can do to a system call, before the filter is installed. */
#pragma once

#include <linux/filter.h>

#include "base/base.h"

/* From the best to the worst. */
enum verdict {
    VERDICT_ALLOWS,
    VERDICT_REFUSES, /* with an error */
    /* It kills, sends a signal, hands the call to another process, or feigns success. */
    VERDICT_HARMS,
};

/* The worst that it can do to that call of this machine, whatever the arguments are and wherever the call is
 * made from. It errs only towards harm, as with a filter that the kernel would reject. Signal-safe. */
enum verdict filter_judge(const struct sock_fprog *filter, uint32_t call);
