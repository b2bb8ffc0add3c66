#include "store/damage.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/log.h"
#include "base/query_budget.h"
#include "base/text.h"

/* A disk that has failed would fill the log. */
#define MAX_LOGGED 100

static GMutex mutex;
static GHashTable *notes;
static atomic_bool is_known;
static bool prints;

void damage_note(const char *format, ...)
{
    SCOPED_ARENA(arena);
    va_list arguments;
    va_start(arguments, format);
    const char *note = arena_own(&arena, g_strdup_vprintf(format, arguments), g_free);
    va_end(arguments);
    is_known = true;

    g_mutex_lock(&mutex);
    if (!notes)
        notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool is_new =
        (prints || g_hash_table_size(notes) < MAX_LOGGED) && g_hash_table_add(notes, g_strdup(note));
    g_mutex_unlock(&mutex);
    if (is_new && prints)
        puts(text_printable(&arena, note));
    else if (is_new)
        log_line("the database is damaged: %s", note);
}

bool damage_is_known(void)
{
    return is_known;
}

void damage_print_notes(void)
{
    prints = true;
}

bool damage_fail(GError **error, const char *what)
{
    if ((error && *error) || !query_budget_check(0, error))
        return false;
    damage_note("%s", what);
    return FAIL(error, FAILURE_DAMAGED,
                "the database is damaged: %s; \"emberline check\" lists what is affected", what);
}
