/* What the agent has to say on the host's stderr: one line a notice, and each kind only once.
 *
 * Posting and printing are apart because the reporter, which learns of most trouble, cannot see
 * the host's file descriptors. */
#pragma once

#include "base/event.h"

enum notice_kind {
    NOTICE_SETTING,
    NOTICE_NO_HOOKS,
    NOTICE_SLEDS,
    NOTICE_NO_HEAP,
    NOTICE_NO_CLOCK,
    NOTICE_LABEL_KEY,
    NOTICE_LABEL_VALUES,
    NOTICE_OVERHEAD,
    NOTICE_TRUNCATED,
    NOTICE_THREADS,
    NOTICE_REFUSED,
    NOTICE_BACKLOG,
    NOTICE_EXEC,
    NOTICE_UNDELIVERED,
    NOTICE_KINDS,
};

/* Posted with each notice. */
extern struct event notice_board __attribute__((visibility("hidden")));

/* Does nothing if this kind has been posted before. Control characters become '?'. Any thread. */
__attribute__((format(printf, 2, 3))) void notice_post(enum notice_kind kind, const char *format, ...);

/* Notices go only to the file that stderr is at the time of this call. */
void notice_remember_stderr(void);

/* Prints what has been posted since the last call, if stderr can take it now, and returns whether
 * that was all. Any thread. */
bool notice_print(void);

/* Forgets a notice, printed or not, so that its kind can be posted again. */
void notice_reset(enum notice_kind kind);
