/* Sees the host's forks.
 *
 * An allocator may hold its lock from its own prepare handler until its own child handler, and
 * handlers run in an order that the agent cannot choose. So the agent wraps fork() itself, to wait
 * for the reporter before every handler and to start threads after them all. Forks that glibc makes
 * inside, as for daemon(), pass by the wrapper and are seen from handlers of our own. */
#pragma once

/* Once. In a child, `early` runs from a fork handler and must not allocate; `late` runs after it.
 * errno is kept for both. Returns an errno value. */
int forks_watch(void (*early)(void), void (*late)(void));
