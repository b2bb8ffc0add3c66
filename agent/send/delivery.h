/* How an attempt to hand over an upload has turned out. */
#pragma once

#include "base/base.h"

enum delivery_result {
    DELIVERY_PENDING,
    DELIVERY_DONE,
    DELIVERY_FAILED,    /* the server is away or busy */
    DELIVERY_MISROUTED, /* worth trying again, but someone must fix a setting first */
    DELIVERY_REFUSED,   /* this upload will never be taken */
};

struct delivery {
    enum delivery_result result;
    uint64_t retry_after_ns; /* as the server asked, or 0 */
    char reason[512];        /* unless it is pending or done */
};
