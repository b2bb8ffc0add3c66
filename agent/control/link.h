/* The recorder's end of record/greeting.h. It keeps no descriptor open. All but the first is signal-safe. */
#pragma once

#include "record/greeting.h"

void link_configure(const struct collector_address *address);

enum link_result {
    LINK_MADE,
    LINK_NO_COLLECTOR, /* it has ended, or is so far behind that it must have been stopped */
    LINK_UNREACHABLE,  /* it may well be there */
    LINK_CUT_OFF,      /* the same, and the process could not reach the server by itself either */
};

/* Creates this process's shared memory, has `fill` add to it, and sends it. Whatever the result, the process
 * may have shared memory afterwards. */
enum link_result link_register(enum greeting_kind kind, const struct settings *settings,
                               void (*fill)(struct shared *shared));

/* The same over a socket that is connected already. Returns whether it was sent. */
bool link_send_memory(long stream, struct greeting greeting, const struct settings *settings,
                      void (*fill)(struct shared *shared));

/* Sends the file of the library that holds `address`, which the calling thread is loading. */
void link_send_library(uintptr_t address);

/* For child_announce. Without it, the collector finds the program only at its next look in /proc. */
void link_announce_program(pid_t spawned);

/* Wakes the collector. Returns false if it is certain to have ended. */
bool link_wake(void);

/* For a child of fork that has not registered. Returns false if there is nowhere to add its time. */
bool link_report_brief_child(uint64_t cpu_ns, uint64_t wall_ns);
