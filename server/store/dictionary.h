/* A dictionary gives the modules, frames and paths of many profiles one numbering. It only grows, and is
 * stored as the chunks by which it grew. Nothing here knows which database holds them. */
#pragma once

#include "base/blob.h"
#include "profile/profile.h"

/* The writer's side. One thread at a time. */
struct dictionary;

/* From a profile's own numbers to the dictionary's. Zeroed, it changes nothing. */
struct renumbering {
    const uint32_t *frames, *paths;
};

static inline uint32_t renumbered(const uint32_t *numbers, uint32_t number)
{
    return numbers ? numbers[number] : number;
}

struct dictionary *dictionary_create(void);
void dictionary_destroy(struct dictionary *dictionary);
size_t dictionary_size_bytes(const struct dictionary *dictionary);

/* Adds what is new in `stacks`. The result is in the arena. */
struct renumbering dictionary_add(struct dictionary *dictionary, const struct stacks *stacks,
                                  struct arena *arena);

/* How much of a dictionary has been put in chunks. Zeroed, it is the start. */
struct dictionary_position {
    uint32_t modules, frames, paths;
};

/* Appends to `chunk` all that lies past the position, and moves it. False if there is nothing. */
bool dictionary_write_chunk(const struct dictionary *dictionary, struct dictionary_position *position,
                            GString *chunk);

/* The build ids, in hexadecimal, of the modules past the position: an array of const char *. */
GArray *dictionary_list_builds(const struct dictionary *dictionary, struct dictionary_position position,
                               struct arena *arena);

/* The reader's side. */
struct dictionary_reader {
    struct stacks stacks; /* All that has been read. Its text points into the chunks. */
    GArray *modules, *frames, *paths;
};

void dictionary_reader_init(struct dictionary_reader *reader, struct arena *arena, int64_t id);

/* Takes the chunks in order. False if one is damaged. */
MUST_USE bool dictionary_reader_add(struct dictionary_reader *reader, struct cursor chunk);
