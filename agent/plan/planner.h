/* The planner's library, as its callers see it. It turns functions of an ELF file into plans (record/plan.h).
 * A request and its reply are plain bytes, since they may have to cross a socket. */
#pragma once

#include "elf/image.h"
#include "elf/symtab.h"
#include "record/plan.h"

#define PLANNER_LIBRARY "libemberline-planner.so"
#define PLANNER_SYMBOL "ember_planner"
#define PLANNER_VERSION EMBERLINE_VERSION "/2"
#define PLANNER_MOST_REPLY_BYTES (256 * MIB)

enum {
    PLANNER_FILE,
    PLANNER_DEBUG_FILE, /* this and any later one may be missing */
    PLANNER_SUPPLEMENT, /* where dwz has moved part of the DWARF */
    PLANNER_FILES,
};

/* It is followed by its queries, and then by the texts that they refer to. */
struct planner_request {
    struct image image; /* that the file must hold */
    uint32_t query_count;
    uint32_t wants_near_names;
    char module_name[PLAN_NAME_BYTES];
};

/* A text is given by its distance from the start of the request, or 0 if there is none. */
struct planner_query {
    uint32_t number; /* the caller's */
    uint32_t offset;
    uint32_t written; /* the pattern, as the user wrote it */
    uint32_t pattern; /* the same, past any module's name */
    uint32_t value;
};

enum plan_note_kind {
    NOTE_NEAR_NAME,    /* the text is a name that it nearly matched, and `distance` says how nearly */
    NOTE_BAD_VALUE,    /* the text says why its value cannot be read in some function */
    NOTE_ALSO_INLINED, /* the text names a function that it matched, whose inlined calls cannot be counted */
    NOTE_KINDS,
};

/* A reply is a series of these. Each is followed by its text, and a function's then by its plan. */
struct planner_record {
    enum {
        RECORD_FUNCTION,
        RECORD_NOTE,
        RECORD_FAILURE,
    } kind;
    uint32_t text_bytes; /* with a terminator, and padded to a multiple of 8; or 0 */
    union {
        uint64_t queries;
        struct {
            uint32_t query;
            uint16_t kind, distance;
        } note;
    };
};

struct planner_bytes {
    void *start; /* for free() */
    size_t size_bytes;
};

/* What the library exports. */
struct planner {
    const char *version;
    /* It reads the files by pread alone, whatever they hold. Returns false, with no reply, if there is no
     * memory. One thread at a time. */
    bool (*answer)(const struct elf_source files[PLANNER_FILES], const struct planner_request *request,
                   struct planner_bytes *reply);
};
