#include "plan/near.h"

#include <string.h>

#include "plan/names.h"

enum {
    MOST_SUGGESTIONS = 5,
    LONGEST_WORD = 96,
    SHORTEST_PART = 3,
    FAR = 1000,
};

struct suggestion {
    unsigned distance;
    char *name;
};

struct search {
    const struct query *query;
    char *wanted;                             /* with no brackets or wildcards */
    struct suggestion best[MOST_SUGGESTIONS]; /* nearest first */
    unsigned count;
};

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Writes what follows the last scope, in lower case. Returns its length. */
static size_t last_word(const char *name, char word[LONGEST_WORD + 1])
{
    const char *colon = strrchr(name, ':'), *at = colon ? colon + 1 : name;
    size_t length = 0;
    for (; at[length] && length < LONGEST_WORD; length++)
        word[length] = lower(at[length]);
    word[length] = '\0';
    return length;
}

/* Letters added, dropped, changed or swapped with a neighbour. */
static unsigned count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                row[j] = (uint8_t)(i + j);
                continue;
            }
            int edits = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits = MIN(edits, two_above[j - 2] + 1);
            row[j] = (uint8_t)edits;
        }
    }
    return rows[a_length % 3][b_length];
}

static bool has_scopes_of(const char *name, const char *wanted)
{
    const char *colon = strrchr(wanted, ':');
    return !colon || memmem(name, strlen(name), wanted, (size_t)(colon - wanted));
}

static unsigned distance_between(const char *wanted, const char *name)
{
    char a[LONGEST_WORD + 1], b[LONGEST_WORD + 1];
    size_t a_length = last_word(wanted, a), b_length = last_word(name, b), most_edits = 1 + a_length / 5;
    size_t surplus = MAX(a_length, b_length) - MIN(a_length, b_length);
    unsigned distance = FAR, edits = surplus <= most_edits ? count_edits(a, a_length, b, b_length) : FAR;
    if (edits <= most_edits && edits < a_length)
        distance = edits ? 2 * edits : 1;
    if (surplus && a_length >= SHORTEST_PART && strstr(b, a))
        distance = MIN(distance, 3 + (unsigned)surplus / 4);
    return distance + (edits && !has_scopes_of(name, wanted));
}

static void offer(struct search *search, const char *name)
{
    unsigned distance = distance_between(search->wanted, name), at = search->count;
    if (distance >= FAR || (at == MOST_SUGGESTIONS && distance >= search->best[at - 1].distance))
        return;
    for (unsigned i = 0; i < search->count; i++)
        if (strcmp(search->best[i].name, name) == 0)
            return;
    if (at == MOST_SUGGESTIONS)
        scratch_free(search->best[--at].name);
    else
        search->count++;
    for (; at > 0 && search->best[at - 1].distance > distance; at--)
        search->best[at] = search->best[at - 1];
    search->best[at] = (struct suggestion){distance, scratch_text(name, strlen(name))};
}

static char *plain_form(const char *pattern)
{
    char name[NAME_MOST_BYTES], *to = name;
    name_demangle(pattern, NAME_PLAIN, name);
    name_shorten(name);
    for (const char *at = name; *at; at++)
        if (*at != '*')
            *to++ = *at;
    return scratch_text(name, (size_t)(to - name));
}

void near_suggest(const struct symbols *symbols, const struct query *queries, size_t count,
                  struct reply *reply)
{
    ARRAY(struct search) searches = {0};
    for (const struct query *query = queries; query < queries + count; query++)
        if (query->pattern.text && !query->has_matched)
            *ARRAY_ADD(searches) = (struct search){.query = query, .wanted = plain_form(query->pattern.text)};
    char name[NAME_MOST_BYTES];
    for (size_t i = 0; searches.count && i < symbols->all.count; i++) {
        name_demangle(symbols->all.items[i].name, NAME_PLAIN, name);
        name_shorten(name);
        ARRAY_EACH (struct search, search, searches)
            offer(search, name);
    }
    ARRAY_EACH (const struct search, search, searches)
        for (unsigned i = 0; i < search->count; i++)
            reply_note(reply, search->query->number, NOTE_NEAR_NAME, search->best[i].distance,
                       search->best[i].name);
}
