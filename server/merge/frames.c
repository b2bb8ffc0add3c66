#include "merge/frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/query_budget.h"
#include "base/text.h"

/* Of the cache of blocks, after which a query is taken to need more of them than it holds. */
#define MANY_MISSES 512

struct line_key {
    uint32_t file, line;
};

/* All that decides a frame's steps. Every dictionary repeats the same frames. */
struct frame_key {
    const struct resolved_module *module;
    uint64_t offset, pc_offset;
    uint32_t function; /* NO_FUNCTION if the frame came with no name. */
    uint16_t is_counted, with_lines;
};

struct frames *frames_create(struct arena *arena, struct resolver *resolver)
{
    struct frames *frames = ARENA_NEW(arena, struct frames, 1);
    *frames = (struct frames){.functions = functions_create(arena),
                              .steps = g_array_set_size(arena_array(arena, sizeof(struct step)), 1),
                              .focus = NO_FUNCTION,
                              .arena = arena,
                              .resolver = resolver,
                              .seen = intern_table_create(arena),
                              .files = intern_table_create(arena),
                              .lines = intern_table_create(arena),
                              .first_steps = arena_array(arena, sizeof(uint32_t)),
                              .lone_steps = arena_array(arena, sizeof(uint32_t))};
    intern(frames->lines, &(struct line_key){0}, sizeof(struct line_key));
    return frames;
}

static uint32_t add_step(struct frames *frames, struct step step)
{
    return g_array_append_val(frames->steps, step)->len - 1;
}

/* The step of all the frames that are this function and nothing more. */
static uint32_t lone_step(struct frames *frames, uint32_t function)
{
    if (function >= frames->lone_steps->len)
        g_array_set_size(frames->lone_steps, function + 1);
    uint32_t *step = &g_array_index(frames->lone_steps, uint32_t, function);
    if (*step == 0)
        *step = add_step(frames, (struct step){function, 0, true});
    return *step;
}

static uint32_t line_number(struct frames *frames, const char *file, uint32_t line)
{
    struct line_key key = {intern_text(frames->files, file), line};
    return intern(frames->lines, &key, sizeof key);
}

static uint32_t add_line(struct frames *frames, const struct debug_tables *tables,
                         const struct frame_key *key, struct place place)
{
    return key->with_lines && place.line != 0
               ? line_number(frames, debug_tables_text(tables, place.file), place.line)
               : 0;
}

/* For a frame that needs no debug file, or has none. */
static uint32_t own_step(struct frames *frames, const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    uint32_t function = functions_add_frame(frames->functions, stacks, number);
    bool wants_line = frame->kind == FRAME_SITE ||
                      (frames->with_lines && (frames->focus == NO_FUNCTION || function == frames->focus));
    if (!wants_line || frame->line == 0 || !frame->file)
        return lone_step(frames, function);
    return add_step(frames, (struct step){function, line_number(frames, frame->file, frame->line), true});
}

/* From the symbol table, or else from DWARF; NULL if neither has a function there. */
static const char *symbol_at(const struct debug_tables *tables, uint64_t address)
{
    uint32_t name = debug_tables_symbol_at(tables, address).name;
    if (name == 0)
        for (uint32_t scope = debug_tables_code_at(tables, address).scope; scope != 0;
             scope = debug_tables_scope(tables, scope)->parent)
            name = debug_tables_scope(tables, scope)->name;
    return name ? debug_tables_text(tables, name) : NULL;
}

/* A frame found by unwinding is the outermost scope at its address. A counted one need not be: gcc counts the
 * functions that it inlines, and those around this one are on the counted path already. */
static bool is_frame_itself(const struct debug_tables *tables, const struct frame_key *key,
                            const struct scope *scope, uint32_t function)
{
    if (key->is_counted && function == key->function)
        return true;
    return scope->parent == 0 &&
           (!key->is_counted || debug_tables_symbol_at(tables, key->pc_offset).address == key->offset);
}

static uint32_t add_inlined(struct frames *frames, const struct debug_tables *tables,
                            const struct frame_key *key)
{
    struct code_row row = debug_tables_code_at(tables, key->pc_offset);
    struct step inner[MAX_SCOPE_DEPTH];
    size_t count = 0;
    for (uint32_t number = row.scope; number != 0;) {
        const struct scope *scope = debug_tables_scope(tables, number);
        uint32_t function =
            scope->parent || key->is_counted
                ? functions_add_symbol(frames->functions, debug_tables_text(tables, scope->name))
                : key->function;
        if (is_frame_itself(tables, key, scope, function))
            break;
        if (scope->parent == 0)
            return lone_step(frames, key->function);
        inner[count] = (struct step){function, add_line(frames, tables, key, row.place), count == 0};
        count++;
        row.place = scope->call;
        number = scope->parent;
    }
    uint32_t first =
        add_step(frames, (struct step){key->function, add_line(frames, tables, key, row.place), count == 0});
    while (count > 0)
        add_step(frames, inner[--count]);
    return first;
}

static uint32_t resolve(struct frames *frames, const struct stacks *stacks, uint32_t number,
                        struct frame_key key)
{
    const struct debug_tables *tables;
    if (key.function == NO_FUNCTION) {
        tables = resolver_tables_at(frames->resolver, key.module, key.offset);
        const char *symbol = tables ? symbol_at(tables, key.offset) : NULL;
        key.function = symbol ? functions_add_symbol(frames->functions, symbol)
                              : functions_add_frame(frames->functions, stacks, number);
    }
    tables = key.pc_offset ? resolver_tables_at(frames->resolver, key.module, key.pc_offset) : NULL;
    return tables ? add_inlined(frames, tables, &key) : lone_step(frames, key.function);
}

static const struct module *code_module(const struct frames *frames, const struct stacks *stacks,
                                        const struct frame *frame)
{
    bool is_code = frame->kind != FRAME_SCOPE && frame->kind != FRAME_MARKER;
    return frames->resolver && is_code && frame->module ? &stacks->modules[frame->module - 1] : NULL;
}

static uint32_t expand(struct frames *frames, const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    const struct module *module = code_module(frames, stacks, frame);
    const struct resolved_module *resolved = module ? resolver_open(frames->resolver, module) : NULL;
    bool has_lines = frame->pc_offset != 0 && resolved_module_level(resolved) >= DEBUG_LINES;
    if (!resolved || (*frame->symbol && !has_lines))
        return own_step(frames, stacks, number);

    struct frame_key key = {resolved,
                            frame->offset,
                            has_lines ? frame->pc_offset : 0,
                            *frame->symbol ? functions_add_frame(frames->functions, stacks, number)
                                           : NO_FUNCTION,
                            frame_is_counted(frame),
                            frames->with_lines || frame->kind == FRAME_SITE};
    if (module->by_file_offset && (!resolved_module_address(resolved, &key.offset) ||
                                   (has_lines && !resolved_module_address(resolved, &key.pc_offset))))
        return own_step(frames, stacks, number);
    uint32_t seen = intern(frames->seen, &key, sizeof key);
    if (seen == frames->first_steps->len)
        g_array_append_vals(frames->first_steps, &(uint32_t){resolve(frames, stacks, number, key)}, 1);
    return g_array_index(frames->first_steps, uint32_t, seen);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct frame *a = *(const struct frame *const *)left, *b = *(const struct frame *const *)right;
    int order = amount_descending(a->module, b->module);
    return order ? order : amount_descending(a->offset, b->offset);
}

/* In the order of their addresses, frames need each block only once. */
static void expand_in_order(struct frames *frames, const struct stacks *stacks)
{
    g_autofree const struct frame **sorted = g_new(const struct frame *, stacks->frame_count);
    for (size_t i = 0; i < stacks->frame_count; i++)
        sorted[i] = &stacks->frames[i];
    qsort(sorted, stacks->frame_count, sizeof *sorted, compare_addresses);
    for (size_t i = 0; i < stacks->frame_count; i++)
        expand(frames, stacks, sorted[i] - stacks->frames);
    frames->expanded_id = stacks->id;
}

uint32_t frames_expand(struct frames *frames, const struct stacks *stacks, uint32_t number)
{
    if (frames->expanded_id != stacks->id && frames->resolver &&
        resolver_misses(frames->resolver) > MANY_MISSES)
        expand_in_order(frames, stacks);
    return expand(frames, stacks, number);
}

static bool is_programs_own(const struct frames *frames, uint32_t line)
{
    const char *file = intern_get(frames->files, INTERN_AS(frames->lines, struct line_key, line).file).bytes;
    return !g_str_has_prefix(file, "/usr/include/") && !g_str_has_prefix(file, "/usr/lib/") &&
           !strstr(file, "-linux-gnu/include/");
}

struct location frames_locate(struct frames *frames, const struct stacks *stacks, uint32_t number)
{
    uint32_t next = frames_expand(frames, stacks, number);
    struct step chosen = frames_step(frames, next);
    for (struct step step = chosen; !step.is_last;) {
        step = frames_step(frames, ++next);
        chosen = step.line != 0 && is_programs_own(frames, step.line) ? step : chosen;
    }
    const struct frame *frame = &stacks->frames[number];
    return (struct location){chosen.function, chosen.line,
                             chosen.line == 0 && frame->pc_offset ? frame->pc_offset - frame->offset : 0};
}

void frames_add_stacks(void *frames, const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->frame_count && query_budget_has_room(0); i++)
        frames_expand(frames, stacks, i);
}

const struct module *frames_module_without_dwarf(struct frames *frames, const struct stacks *stacks,
                                                 uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    const struct module *module = frame->pc_offset ? code_module(frames, stacks, frame) : NULL;
    return module && resolved_module_level(resolver_open(frames->resolver, module)) < DEBUG_LINES ? module
                                                                                                  : NULL;
}

uint32_t frames_line_count(const struct frames *frames)
{
    return intern_count(frames->lines);
}

struct source_line frames_line(const struct frames *frames, uint32_t number)
{
    struct line_key key = INTERN_AS(frames->lines, struct line_key, number);
    return (struct source_line){text_printable(frames->arena, intern_get(frames->files, key.file).bytes),
                                key.line};
}
