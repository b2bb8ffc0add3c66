/* Reads the whole file over and over, so that damage is known before a query needs the page. */
#pragma once

#include "store/sqlite/db.h"

struct scrubber;

/* Borrows the connection that writes, the mutex that guards it, and a descriptor of its file, which has
 * checksums. It has been through a small file by the time that this returns. */
struct scrubber *scrubber_create(struct db *db, GMutex *db_mutex, int fd);

/* Accepts NULL. */
void scrubber_destroy(struct scrubber *scrubber);
