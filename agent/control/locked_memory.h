/* Keeps the agent's memory from counting against the host's limit on locked memory. Where no limit applies,
 * it is locked with the rest, so that a host which must never wait for a page does not wait for ours. */
#pragma once

/* Does as `lock_all`, which is mlockall, would have done without the agent. */
int locked_memory_lock_all(int (*lock_all)(int flags), int flags);
