/* The readers of the formats, each in the file of its name. import.c tries them in turn. */
#pragma once

#include "import/importer.h"

/* Whether a file, which is not empty, is meant to be of the format. It may still be a bad one. */
typedef bool recogniser(struct cursor file);

/* The agent's own: schema/upload.proto. It fills in all of the profile, its id and service included. */
recogniser native_recognise;
importer native_read;

/* What LLVM XRay's profiling mode writes. Its functions are only numbers, so the sender puts their names in
 * front of the file: XRAY_NAMES_HEADING, then a symbol to a line from number 1, then an empty line. It is
 * recognised with its names or without. */
#define XRAY_MAGIC "forpyarx"
#define XRAY_NAMES_HEADING "XRay functions:\n"
recogniser xray_recognise;
importer xray_read;

/* Android's method traces, which record every entry and exit. Each thread name is a series. */
recogniser art_recognise;
importer art_read;

/* The CPU profiles that gperftools' libprofiler writes: machine words, and then a copy of /proc/self/maps. */
recogniser gperftools_recognise;
importer gperftools_read;

/* pprof's profile.proto. */
recogniser pprof_recognise;
importer pprof_read;

/* The text that perf script prints. Each event is a metric, and each stack starts with its thread's name. */
recogniser perf_recognise;
importer perf_read;

/* Folded stacks: one "root;child;leaf WEIGHT" a line. Any text is recognised. */
recogniser folded_recognise;
importer folded_read;

/* For files that people may well send, and that would otherwise be reported as bad files of another format:
 * what the file is and what to send in its place. NULL if it is none of those. */
const char *foreign_describe(struct cursor file);
