/* The control message that passes descriptors over a local socket. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

/* A struct cmsghdr that an array of descriptors can follow in a struct, as they cannot glibc's own. */
struct files_header {
    size_t bytes;
    int level, type;
};

_Static_assert(sizeof(struct files_header) == CMSG_LEN(0), "the descriptors follow it directly");

static inline struct files_header files_header_for(size_t count)
{
    return (struct files_header){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
}

/* Of one that was zeroed before the message was received. */
static inline size_t files_header_count(struct files_header header)
{
    return header.type == SCM_RIGHTS ? (header.bytes - sizeof header) / sizeof(int) : 0;
}
