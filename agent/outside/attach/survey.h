/* What must be known of a process before a thread of it is stopped: that it runs on a glibc that will do,
 * where that has what the stub calls, and whose code may hold the locks that the stub needs. */
#pragma once

#include "outside/attach/link_map.h"
#include "outside/attach/outcome.h"
#include "outside/attach/stub.h"
#include "unwind/address_space.h"

#define SURVEY_MOST_FILES 2048
#define SURVEY_WAITING_FUNCTIONS 12

enum file_role {
    ROLE_PLAIN,
    ROLE_LIBC,       /* the vDSO too, which libc calls */
    ROLE_OFF_LIMITS, /* the loader, a library that has an allocator, or the library that is to be loaded */
};

struct survey {
    struct address_space space;
    struct target *target;
    struct loaded_file files[SURVEY_MOST_FILES];
    enum file_role roles[SURVEY_MOST_FILES];
    size_t file_count;
    bool program_has_allocator, has_library;

    struct stub_imports imports;
    uintptr_t stub; /* where there is room for it */
    uintptr_t fork, syscall;
    uintptr_t
        waiting_functions[SURVEY_WAITING_FUNCTIONS]; /* which hold no lock, and are where signals come */

    /* The kernel's random bytes for this program, which the next exec changes. */
    uintptr_t token_address;
    uint8_t token[16];
};

/* `library` is the path under which ours is loaded, and `unwanted_symbol` is as in struct injection. On
 * failure returns NULL, and says why. */
struct survey *survey_create(struct target *target, const char *library, const char *unwanted_symbol,
                             struct outcome *out);
void survey_destroy(struct survey *survey);

/* Whether the process still runs the program that was surveyed. */
bool survey_is_current(const struct survey *survey);

/* Whether some thread is in dlopen, say. */
bool survey_loader_is_busy(const struct survey *survey);
