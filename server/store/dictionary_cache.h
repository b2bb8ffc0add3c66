/* The dictionaries that are open for adding: one for each service and hour that uploads are arriving for.
 *
 * One that is full, idle or crowded out is closed for good, and the next upload starts another. Closing
 * loses nothing, since the records that still need a dictionary hold it. Any thread. */
#pragma once

#include "store/dictionary.h"

/* The time that each dictionary is for. */
#define DICTIONARY_SPAN_MS HOUR_MS

struct dictionary_cache;

/* Callers use the times, and the members that are the writer's. */
struct open_dictionary {
    int64_t from_ms, until_ms;
    GMutex mutex; /* Guards `dictionary`. */
    struct dictionary *dictionary;
    /* Also guarded. A copy between stores adds the same stacks many times, so the last result is kept. */
    int64_t last_stacks_id;
    struct renumbering last_numbers;
    struct arena arena; /* For those numbers, and the ones before them. */

    /* Only for the writer thread: its id in the database, how much is stored, and in which epoch. */
    int64_t id;
    struct dictionary_position stored;
    uint32_t chunk_count;
    uint64_t epoch;

    char *key; /* Its from_ms, a space, and its service. */
    GList recency;
    size_t size_bytes;
    int64_t used_us;
};

struct dictionary_cache *dictionary_cache_create(void);
void dictionary_cache_destroy(struct dictionary_cache *cache);

/* Adds the profile's stacks to the dictionary where they belong. The caller releases the result. */
struct open_dictionary *dictionary_cache_add(struct dictionary_cache *cache, const struct profile *profile,
                                             struct arena *arena, struct renumbering *numbers);

/* Closes the service's dictionaries, so that its next upload brings no old names with it. */
void dictionary_cache_close_service(struct dictionary_cache *cache, const char *service);

void open_dictionary_release(struct open_dictionary *open);

/* Returns what is not yet stored as a compressed chunk, and counts it as stored. It may be empty. `builds` is
 * as from dictionary_list_builds. */
struct cursor open_dictionary_take_chunk(struct open_dictionary *open, struct arena *arena,
                                         const GArray **builds);
