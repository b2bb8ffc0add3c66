/* Spares most timers to threads that only ever last for microseconds, where a timer adds a seventh to the
 * cost of the thread. Such threads pool their samples anyway, so a few of them can stand for the rest.
 *
 * They are known by their start routine, once hundreds in a row have been brief. Lock-free. */
#pragma once

#include "base/base.h"

/* How many threads a new one's first sample is to stand for. 0 means that it gets no timer. */
unsigned brief_threads_draw(uintptr_t routine);

/* As a thread ends. One that had no timer and was not brief makes its routine much harder to trust. */
void brief_threads_note(uintptr_t routine, uint64_t cpu_ns, bool had_timer);
