/* The lines of perf script's output, each taken apart by itself. All are given without the blanks around. */
#pragma once

#include "import/lines.h"

/* COMMAND [PID/]TID [CPU] [TIME:] [PERIOD] EVENT: REST, where either TID or TIME may be missing. */
struct perf_header {
    struct slice command, event, rest;
    bool has_time, has_period;
    uint64_t time_ns, period;
};

bool perf_line_header(struct slice line, struct perf_header *out);

/* ADDRESS [SYMBOL[+OFFSET]] [(MODULE)]. What is missing is empty. */
struct perf_frame {
    uint64_t address;
    struct slice symbol, module;
    bool inlined;
};

bool perf_line_frame(struct slice line, struct perf_frame *out);

/* Whether a line, with its indent, has an address just where perf puts a frame's. */
bool perf_line_is_aligned_frame(struct slice untrimmed);

/* A sample with no stack may have a frame at the end of its header. Empty if it has none. */
struct slice perf_line_own_frame(const struct perf_header *header);

/* What -F+srcline puts under a frame: FILE:LINE, or MODULE[ADDRESS] with a line of 0. */
struct perf_source {
    struct slice file;
    uint32_t line;
    bool inlined;
};

bool perf_line_source(struct slice line, struct perf_source *out);

/* Source code, instructions and registers, which other fields add to a sample. */
bool perf_line_is_extra(struct slice line);

/* For what is not a sample, its kind, such as "PERF_RECORD_MMAP". Otherwise empty. */
struct slice perf_line_record(struct slice line);

/* An event without its modifiers: "cycles" for "cycles:uppp", and "cpu/cycles/" for "cpu/cycles/u". */
struct slice perf_event_name(struct slice event);
bool perf_event_is_clock(struct slice event);
bool perf_event_is_tracepoint(struct slice event);
