#include "plan/value_list.h"

#include <stdio.h>
#include <string.h>

#include "plan/names.h"
#include "plan/value.h"

static const char *symbol_of(const struct match *match)
{
    return match->symbol && match->symbol->offset == match->offset ? match->symbol->name : "";
}

/* Once for each query, since a wildcard may match thousands of functions. */
static void note(struct reply *reply, struct query *query, const struct match *match, const char *reason)
{
    char name[NAME_MOST_BYTES], text[PLAN_NAME_BYTES + VALUE_NOTE_BYTES];
    if (query->has_bad_value)
        return;
    query->has_bad_value = true;
    name_demangle(symbol_of(match), NAME_PLAIN, name);
    if (*name && strcmp(name, query->written) != 0)
        snprintf(text, sizeof text, "in %.200s, %s", name, reason);
    else
        snprintf(text, sizeof text, "%s", reason);
    reply_note(reply, query->number, NOTE_BAD_VALUE, 0, text);
}

/* A name from DWARF may be any bytes. */
static void blank_controls(char *text)
{
    for (; *text; text++)
        if ((uint8_t)*text < ' ' || *text == '\x7f')
            *text = '?';
}

static void append(struct value_list *list, struct query *query, const char *name,
                   struct planned_value *planned)
{
    struct plan_value *value = &planned->value;
    memcpy(value->name, name, strlen(name));
    blank_controls(value->name);
    for (size_t i = 0; i < value->enumerator_count; i++) {
        blank_controls(planned->enumerators[i].name);
        *ARRAY_ADD(list->enumerators) = planned->enumerators[i];
    }
    if (!value->is_at_exit && value->source < 32)
        list->entry_registers |= 1U << value->source;
    list->queries[list->count] = query;
    list->values[list->count++] = *value;
}

static void plan_and_append(struct value_list *list, struct object *object, const struct match *match,
                            const char *name, struct reply *reply)
{
    struct value_function function = {.address = object->image.first_address + match->offset,
                                      .symbol = symbol_of(match),
                                      .is_local = !*symbol_of(match) || !match->symbol->is_global};
    object_peek(object, (uint32_t)match->offset, function.first_words, sizeof function.first_words);
    Dwarf *dwarf = object_dwarf(object);
    struct planned_value *planned = scratch_resize(NULL, sizeof *planned);
    if (value_plan(object->lacks_supplement ? NULL : dwarf, &function, match->query->value, planned))
        append(list, match->query, name, planned);
    else
        note(reply, match->query, match,
             object->lacks_supplement
                 ? "the debug file is of no use without its dwz supplement, which is missing"
                 : planned->note);
    scratch_free(planned);
}

void value_list_add(struct value_list *list, struct object *object, const struct match *match,
                    struct reply *reply)
{
    struct query *query = match->query;
    char name[PLAN_NAME_BYTES];
    if (!query->value || !query->written)
        return;
    if ((size_t)snprintf(name, sizeof name, "%s:%s", query->written, query->value) >= sizeof name)
        return note(reply, query, match, "it is longer than the 255 bytes that a site's name may have");
    for (unsigned i = 0; i < list->count; i++)
        if (strcmp(list->values[i].name, name) == 0)
            return;
    _Static_assert(PLAN_MOST_VALUES == 8, "as the note says");
    if (list->count == PLAN_MOST_VALUES)
        return note(reply, query, match, "a function can have only 8 values");
    plan_and_append(list, object, match, name, reply);
}

void value_list_note_no_results(struct value_list *list, const struct match *match, struct reply *reply)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->values[i].is_at_exit)
            note(reply, list->queries[i], match, "the function's exits cannot be patched");
}
