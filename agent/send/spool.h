/* The agent's use of the spool (schema/spool.h), which it shares with the user's other processes. None of
 * them ever waits for another, so one that is stopped or killed harms nobody.
 *
 * It also tells them about each other: who is there to send what they leave, and whether one of them has
 * just waited for the server in vain. */
#pragma once

#include <dirent.h>

#include "collect/encode.h"
#include <spool.h> /* schema's */

/* Starts zeroed. It serves one config, until it is closed. */
struct spool {
    int ledger; /* 0 while it is closed */
    ino_t ledger_inode;
    uint64_t address, clock;
    off_t listed_tally; /* as the last listing began, or -1 */
    DIR *listing;
};

void spool_close(struct spool *spool);

void spool_path(const struct config *config, char path[PATH_MAX]);

/* Keeps a copy, unless it has one. Returns an errno value. If that passes the cap, the
 * oldest files are dropped, which is counted and said. */
int spool_put(struct spool *spool, const struct config *config, const struct upload *upload);

/* The name that spool_put gives an upload. */
void spool_name_of(const struct spool *spool, const struct upload *upload, char name[SPOOL_NAME_BYTES]);

void spool_remove(struct spool *spool, const struct config *config, const char *name);

/* How many uploads wait for this address. */
size_t spool_count(struct spool *spool, const struct config *config);

/* How many of this address's the cap has dropped since anybody last asked. */
uint64_t spool_take_dropped(struct spool *spool, const struct config *config);

/* Begins to go through this address's uploads. Returns false if none can have come since the last time, or
 * if another process is going through them. */
bool spool_begin_listing(struct spool *spool, const struct config *config);

/* Returns something to free(), or NULL after the last. Of its fields, only the body and date are set. */
struct upload *spool_read_next(struct spool *spool, char name[SPOOL_NAME_BYTES]);

/* Lets this listing go on, and has the next show what it has left. */
void spool_list_again_later(struct spool *spool);

/* Unless `is_done`, the next listing has the same files again. */
void spool_end_listing(struct spool *spool, bool is_done);

/* A sender is a process that has promised to send what is left for this address. It withdraws before it
 * looks for the last time, so whatever was put there while it was a sender is seen. Closing withdraws. */
void spool_enlist(struct spool *spool, const struct config *config);
void spool_withdraw(struct spool *spool);

/* Whether that process, or with 0 any other than this one, is a sender. */
bool spool_has_sender(const struct spool *spool, pid_t process);

/* The mark lasts for a minute. */
void spool_mark_server_away(struct spool *spool, const struct config *config, bool is_away);
bool spool_server_is_away(struct spool *spool, const struct config *config);
