/* The recorder's life in a process, whoever collects from it. Nothing here needs the collector's code.
 *
 * A child of fork gets shared memory only once it has something to put there: a sample, a count, a thread or
 * a child of its own. Most children exec or exit before that, and so cost almost nothing. */
#pragma once

#include "record/shared.h"
#include "unwind/walk.h"

/* Who is to read this process's shared memory. A child of fork inherits it. */
enum reporter {
    REPORTER_NONE,
    REPORTER_OUTSIDE, /* a launcher's collector */
    REPORTER_NEEDED,  /* that has gone, and no thread has been started in its place yet */
    REPORTER_THREAD,
};

enum reporter recording_reporter(void);
void recording_set_reporter(enum reporter reporter);

/* Wakes a REPORTER_THREAD. */
extern struct event recording_wakeup __attribute__((visibility("hidden")));

/* Once, first. The rate, the mode and targets stay as they are here. `after_sample` is the registry's.
 * Returns false if there is no memory. */
MUST_USE bool recording_set_up(const struct settings *settings,
                               void (*after_sample)(const struct trace *trace));

/* Sets the other settings, likewise. */
MUST_USE bool recording_configure(const struct settings *settings);

/* Starts or stops the hooks and sources. The first returns false if there is no memory. */
MUST_USE bool recording_start(void);
void recording_stop(void);

/* What the host last asked for, which starts as WANT_STOP. Setting it wakes no collector. */
enum wanted recording_wanted(void);
void recording_want(enum wanted wanted);

/* The rest is signal-safe, keeps errno, and does nothing in a child of vfork. */

/* Returns the shared memory, made if need be; or NULL if recording is off, or a collector outside cannot be
 * reached. That then samples the process from outside. */
struct shared *recording_open(void);

/* Moves to REPORTER_NEEDED unless the process's collector outside is still there for it. */
void recording_check_collector(void);

/* For a collector outside, to which a process that has ended can tell nothing more. */
void recording_note_departure(enum departure departure);

/* After that, around exec itself. From then on, the process's clocks may be the next program's. */
void recording_note_exec(bool is_under_way);

/* In a critical section, on the thread that is loading the library that holds `address`. */
void recording_note_library(uintptr_t address);

/* In a child of _Fork or clone that a wrapper has seen. It may be about to lose its privileges, and must not
 * keep its parent's shared memory. */
void recording_leave_parent_unannounced(void);

/* In a child of fork. One of _Fork or clone does it by itself, when it first needs shared memory. */
void recording_leave_parent(void);
