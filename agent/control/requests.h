/* The host's end of struct requests. It changes what is wanted and waits, with a deadline, for the collector
 * to catch up, so that nothing which goes wrong there can hang it. Signal-safe. */
#pragma once

#include "record/shared.h"

/* Also has the collector look at the settings. Returns whether it was done by the deadline. If not, it still
 * will be. */
bool requests_change(enum wanted wanted, uint64_t deadline_ns);

/* The same, with no change. */
bool requests_catch_up(uint64_t deadline_ns);

/* Code has been loaded, and none of it has run: waits until those of its functions that are pinned are
 * patched. Not for a signal handler. */
void requests_pin_new_code(void);

enum flush {
    FLUSH_PENDING,
    FLUSH_DELIVERED,
    FLUSH_FAILED, /* for now: it is still retried */
};

/* The first returns a ticket for the second. */
uint32_t requests_ask_to_flush(void);
enum flush requests_await_flush(uint32_t ticket, uint64_t deadline_ns);
