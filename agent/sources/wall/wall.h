/* Wall time: the reporter samples each thread from outside, to learn whether it is running or where it
 * sleeps. The same rounds find new threads and read the sample queues. All of this runs on the reporter. */
#pragma once

#include "sources/source.h"

extern const struct source wall_source;

/* Whether the thread has been in one state for over a second. */
bool wall_is_idle(struct host_thread *thread);

/* For a thread that has gone: marks it as exited as of its last sample, unless it has done so itself. */
void wall_mark_exited(struct host_thread *thread);

/* The thread's sleeping stack may refer to its trie, so it must be dropped before a trie is freed. */
void wall_drop_stack(struct sink *sink, struct host_thread *thread);
