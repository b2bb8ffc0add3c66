#include "merge/functions.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/query_budget.h"
#include "base/text.h"
#include "symbols/namesakes.h"
#include "symbols/short_name.h"
#include "symbols/symbol.h"

#define MAX_CANDIDATES 20

struct function {
    const char *symbol;       /* The first that had this name; NULL if the name is not a symbol's. */
    const char *short_name;   /* Made on demand: most are never shown. */
    const char *display_name; /* Likewise. */
    const char *module, *raw_module;
    uint32_t next_alike; /* Those with one last word form a ring, which is split by short name on demand. */
    bool is_ring_split;
    bool is_partial;
};

struct functions {
    struct arena *arena;
    struct intern_table *names;
    GArray *items;
    /* Every dictionary repeats the same symbols, and demangling is most of the cost of naming. */
    struct intern_table *symbols;
    GArray *symbol_functions;
    GString *buffer;
    uint32_t ringed_count; /* How many functions there were when the rings were made. */
};

static struct function *item(const struct functions *functions, uint32_t function)
{
    return &g_array_index(functions->items, struct function, function);
}

struct functions *functions_create(struct arena *arena)
{
    struct functions *functions = ARENA_NEW(arena, struct functions, 1);
    *functions = (struct functions){.arena = arena,
                                    .names = intern_table_create(arena),
                                    .items = arena_array(arena, sizeof(struct function)),
                                    .symbols = intern_table_create(arena),
                                    .symbol_functions = arena_array(arena, sizeof(uint32_t)),
                                    .buffer = arena_string(arena)};
    return functions;
}

/* Empties the buffer into a function's name. */
static uint32_t add_buffer(struct functions *functions, const char *symbol)
{
    uint32_t function = intern(functions->names, functions->buffer->str, functions->buffer->len);
    if (function == functions->items->len)
        g_array_append_vals(functions->items, &(struct function){.symbol = symbol, .module = ""}, 1);
    g_string_truncate(functions->buffer, 0);
    return function;
}

static uint32_t add_text(struct functions *functions, const char *text)
{
    text_append_printable(functions->buffer, text, strlen(text));
    return add_buffer(functions, NULL);
}

uint32_t functions_add_symbol(struct functions *functions, const char *symbol)
{
    uint32_t number = intern_text(functions->symbols, symbol);
    if (number == functions->symbol_functions->len) {
        symbol_append_name(functions->buffer, symbol);
        uint32_t function = add_buffer(functions, intern_get(functions->symbols, number).bytes);
        g_array_append_val(functions->symbol_functions, function);
    }
    return g_array_index(functions->symbol_functions, uint32_t, number);
}

static uint32_t add_address(struct functions *functions, const char *module, uint64_t offset)
{
    text_append_printable(functions->buffer, module, strlen(module));
    g_string_append_printf(functions->buffer, "%s0x%" PRIx64, *module ? "+" : "", offset);
    return add_buffer(functions, NULL);
}

uint32_t functions_add_frame(struct functions *functions, const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    if (frame->kind == FRAME_SCOPE || frame->kind == FRAME_MARKER)
        return add_text(functions, *frame->symbol ? frame->symbol : "[unnamed]");
    return *frame->symbol ? functions_add_symbol(functions, frame->symbol)
                          : add_address(functions, frame_module_name(stacks, frame), frame->offset);
}

uint32_t functions_count(const struct functions *functions)
{
    return functions->items->len;
}

const char *function_name(const struct functions *functions, uint32_t function)
{
    return intern_get(functions->names, function).bytes;
}

const char *function_short_name(struct functions *functions, uint32_t function)
{
    struct function *found = item(functions, function);
    if (!found->short_name)
        found->short_name = found->symbol ? symbol_short_name(functions->arena, found->symbol)
                                          : function_name(functions, function);
    return found->short_name;
}

/* Puts functions into rings by a key. */
struct ring_index {
    struct intern_table *keys;
    GArray *firsts; /* uint32_t, by key. */
};

static void join_ring(struct functions *functions, struct ring_index *rings, uint32_t function,
                      const char *key, size_t size)
{
    uint32_t number = intern(rings->keys, key, size);
    if (number == rings->firsts->len)
        g_array_append_val(rings->firsts, function);
    struct function *first = item(functions, g_array_index(rings->firsts, uint32_t, number));
    item(functions, function)->next_alike = first->next_alike;
    first->next_alike = function;
}

/* Making every short name would double the time of a query over C++, so the rings are first by last word. */
static void make_rings(struct functions *functions)
{
    SCOPED_ARENA(arena);
    struct ring_index rings = {intern_table_create(&arena), arena_array(&arena, sizeof(uint32_t))};
    functions->ringed_count = functions_count(functions);
    for (uint32_t i = 0; i < functions->ringed_count; i++) {
        size_t size;
        const char *word = short_name_last_word(function_name(functions, i), &size);
        join_ring(functions, &rings, i, word, size);
        item(functions, i)->is_ring_split = false;
        item(functions, i)->display_name = NULL;
    }
}

static void split_ring(struct functions *functions, uint32_t function)
{
    SCOPED_ARENA(arena);
    struct ring_index rings = {intern_table_create(&arena), arena_array(&arena, sizeof(uint32_t))};
    for (uint32_t at = function, next; !item(functions, at)->is_ring_split; at = next) {
        const char *key = query_budget_has_room(0) ? function_short_name(functions, at) : "";
        next = item(functions, at)->next_alike;
        join_ring(functions, &rings, at, key, strlen(key));
        item(functions, at)->is_ring_split = true;
    }
}

static void name_ring(struct functions *functions, uint32_t function)
{
    SCOPED_ARENA(arena);
    GArray *names = arena_array(&arena, sizeof(const char *));
    for (uint32_t at = function; names->len == 0 || at != function; at = item(functions, at)->next_alike)
        g_array_append_vals(names, &(const char *){function_name(functions, at)}, 1);
    const char **results = namesakes_tell_apart(functions->arena, function_short_name(functions, function),
                                                (const char *const *)names->data, names->len);
    for (uint32_t i = 0, at = function; i < names->len; i++, at = item(functions, at)->next_alike)
        item(functions, at)->display_name = results[i];
}

const char *function_display_name(struct functions *functions, uint32_t function)
{
    if (functions->ringed_count != functions_count(functions))
        make_rings(functions);
    if (item(functions, function)->next_alike != function && !item(functions, function)->is_ring_split)
        split_ring(functions, function);
    if (item(functions, function)->next_alike == function)
        return function_short_name(functions, function);
    if (!item(functions, function)->display_name)
        name_ring(functions, function);
    return item(functions, function)->display_name;
}

const char *function_distinct_name(struct functions *functions, uint32_t function)
{
    const char *name = function_display_name(functions, function);
    return strcmp(name, function_short_name(functions, function)) != 0 ? name : NULL;
}

const char *function_symbol(const struct functions *functions, uint32_t function)
{
    return item(functions, function)->symbol;
}

const char *function_module(const struct functions *functions, uint32_t function)
{
    return item(functions, function)->module;
}

void function_note_module(struct functions *functions, uint32_t function, const char *module)
{
    struct function *found = item(functions, function);
    if (!*module || (found->raw_module && strcmp(module, found->raw_module) >= 0))
        return;
    found->raw_module = arena_text(functions->arena, module);
    found->module = text_printable(functions->arena, found->raw_module);
}

bool function_is_partial(const struct functions *functions, uint32_t function)
{
    return function != NO_FUNCTION && item(functions, function)->is_partial;
}

void function_mark_partial(struct functions *functions, uint32_t function)
{
    item(functions, function)->is_partial = true;
}

bool function_matches(struct functions *functions, uint32_t function, const char *folded)
{
    SCOPED_ARENA(arena);
    const char *name = function_name(functions, function);
    if (strstr(text_fold_case(&arena, name), folded))
        return true;
    /* The other two take long to make, and have no words that it lacks but for a clang lambda's. */
    if (*short_name_after_word(folded) == '\0' && !strstr(name, "$_"))
        return false;
    return strstr(text_fold_case(&arena, function_short_name(functions, function)), folded) ||
           (strpbrk(folded, "(<>), ") &&
            strstr(text_fold_case(&arena, function_display_name(functions, function)), folded));
}

static bool fail_not_found(struct functions *functions, const char *name, GError **error)
{
    SCOPED_ARENA(arena);
    const char *folded = text_fold_case(&arena, name);
    struct intern_table *seen = intern_table_create(&arena);
    GArray *similar = arena_array(&arena, sizeof(const char *));
    for (uint32_t i = 0; i < functions_count(functions); i++) {
        const char *short_name = function_short_name(functions, i);
        if (strstr(text_fold_case(&arena, short_name), folded) &&
            intern_text(seen, short_name) == similar->len)
            g_array_append_val(similar, short_name);
    }
    g_array_sort(similar, text_compare);
    return FAIL(error, FAILURE_NOT_FOUND, "there is no function \"%s\" in this range; %s%s", name,
                similar->len ? "similar ones: " : "top lists those that there are",
                similar->len ? text_list(&arena, similar) : "");
}

/* One a line, since the names hold commas and are meant to be copied. */
static bool fail_ambiguous(const char *name, GArray *candidates, GError **error)
{
    SCOPED_ARENA(arena);
    GString *list = arena_string(&arena);
    g_array_sort(candidates, text_compare);
    for (size_t i = 0; i < MIN(candidates->len, MAX_CANDIDATES); i++)
        g_string_append_printf(list, "\n  %s", g_array_index(candidates, const char *, i));
    if (candidates->len > MAX_CANDIDATES)
        g_string_append(list, "\n  ...");
    return FAIL(error, FAILURE_AMBIGUOUS, "\"%s\" is short for %u functions; give one in full:%s", name,
                candidates->len, list->str);
}

bool functions_find(struct functions *functions, const char *name, uint32_t *out, GError **error)
{
    if (functions_count(functions) == 0)
        add_text(functions, name);
    for (*out = 0; *out < functions_count(functions); ++*out)
        if (strcmp(function_name(functions, *out), name) == 0)
            return true;

    GArray *candidates = arena_array(functions->arena, sizeof(const char *));
    for (uint32_t i = 0; i < functions_count(functions); i++) {
        if (strcmp(function_short_name(functions, i), name) == 0 ||
            (strpbrk(name, "(<") && strcmp(function_display_name(functions, i), name) == 0)) {
            g_array_append_vals(candidates, &(const char *){function_name(functions, i)}, 1);
            *out = i;
        }
    }
    if (candidates->len == 0)
        return fail_not_found(functions, name, error);
    return candidates->len == 1 || fail_ambiguous(name, candidates, error);
}
