/* What one upload may hold. docs/reference/limits.md states the same figures. */
#pragma once

#define MIB ((size_t)1 << 20)

/* A server may have lower limits than these three: see base/memory.h. */
#define MAX_BODY_BYTES (64 * MIB)
#define MAX_EXPANDED_BYTES (512 * MIB)
#define MAX_DECODED_BYTES (1024 * MIB)

#define MAX_PROFILES 10000 /* In one request. */
#define MAX_DEPTH 16384
#define MAX_PATHS (1 << 24)
#define MAX_SERIES 100000
#define MAX_METRICS 64
/* The methods that an Android trace lists, and the functions of a program built for XRay. */
#define MAX_TRACED_FUNCTIONS (1 << 22)

#define MAX_MODULE_PATH_BYTES 4096
/* Symbols, value sites and the texts that they saw. */
#define MAX_SYMBOL_BYTES MIB
/* Services, metrics, units and label keys. */
#define MAX_NAME_BYTES 255
/* As in Pyroscope, whose clients pass on whatever Kubernetes or a command line says. */
#define MAX_LABEL_VALUE_BYTES 2048
#define MAX_LABELS 64
/* Each series is stored with all its labels, those of the process included. */
#define MAX_ALL_LABELS_BYTES (64 * MIB)

/* One vector's total stays under 2 to this power, which leaves the rest of 128 bits for merging. */
#define MAX_TOTAL_BITS 80

/* docs/reference/limits.md states these. A debug file's size includes its supplement's. */
#define MAX_DEBUG_FILE_BYTES (4096 * MIB)
#define MAX_INDEX_BYTES (512 * MIB)
#define MAX_INDEXING_S 300
