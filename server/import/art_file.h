/* The layout of an Android method trace: versions 1 to 3, written at the end or streamed. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "import/lines.h"

enum art_action {
    ART_ENTER,
    ART_EXIT,
    ART_UNWIND,
};

enum art_clock {
    ART_CPU,
    ART_WALL,
    ART_CLOCKS,
};

struct art_event {
    size_t offset;
    uint32_t thread, method;
    enum art_action action;
    uint32_t time_us[ART_CLOCKS]; /* 0 for a clock that the file lacks. */
};

struct art_method {
    struct slice class, name, signature;
};

/* Refers to the bytes that it was opened on. */
struct art_file {
    bool has_clock[ART_CLOCKS], overflowed;
    uint64_t start_us; /* Since 1970 in Dalvik, and since boot in ART. */
    uint64_t elapsed_us;
    GArray *thread_names;            /* struct slice, by id. Empty for a thread with none. */
    struct intern_table *method_ids; /* Numbers the uint32_t ids, */
    GArray *methods;                 /* as these struct art_method are. */
    struct cursor events;            /* For art_file_next. */

    const uint8_t *start;
    size_t thread_bytes, record_bytes;
    bool is_streamed;
};

/* Checks all of it, so that reading the events cannot fail. */
MUST_USE bool art_file_open(struct arena *arena, struct cursor bytes, struct art_file *out, GError **error);

/* `events` starts as a copy of the file's. */
bool art_file_next(const struct art_file *file, struct cursor *events, struct art_event *out);
