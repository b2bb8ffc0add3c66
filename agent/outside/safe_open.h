/* Opens files that a host has named, with the calling thread's rights. Only an ordinary file is ever opened:
 * never a device, a FIFO or one of the kernel's own. Any of this may wait for a file system. */
#pragma once

#include "base/base.h"

enum access {
    ACCESS_OURS,   /* whatever the thread may read */
    ACCESS_PUBLIC, /* only what every user may, in folders that every user may pass through */
};

/* Follows a path as if the folder `root` were "/", whatever links it has. Returns a descriptor, or -1. */
int safe_open_in(int root, const char *path, enum access access);

/* The same for what an O_PATH descriptor leads to, which is borrowed. */
int safe_open_handle(int handle, enum access access);
