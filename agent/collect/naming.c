#include "collect/naming.h"

#include <stdlib.h>
#include <string.h>

/* An upload repeats a name for each frame, and a file can be made to have long ones. */
#define LEAST_NAMES_BYTES (32 * MIB)

/* Uncounted code is looked up by instruction, since without unwind rules its start is not known. */
static bool is_known_by_instruction(const struct batch_frame *frame)
{
    return frame->kind != EMBER__FRAME_KIND__FRAME_KIND_COUNTED && frame->pc;
}

static struct symtab_query query_for(struct batch_frame *frame)
{
    return (struct symtab_query){.address = is_known_by_instruction(frame) ? frame->pc : frame->offset,
                                 .context = frame};
}

static uint32_t module_of(const struct symtab_query *query)
{
    return ((const struct batch_frame *)query->context)->module;
}

static int compare_modules(const void *left, const void *right)
{
    return (module_of(left) > module_of(right)) - (module_of(left) < module_of(right));
}

/* Returns false, having taken nothing, if they do not fit. */
static bool take_room(const struct symtab_query *queries, size_t count, size_t *left_bytes)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count && bytes <= *left_bytes; i++)
        bytes += queries[i].name ? strlen(queries[i].name) : 0;
    if (bytes > *left_bytes)
        return false;
    *left_bytes -= bytes;
    return true;
}

static void name_in_module(const struct modules *modules, struct symtab_query *queries, size_t count,
                           size_t *left_bytes)
{
    struct module *module = modules_get(modules, module_of(queries));
    (module->look_up ? module->look_up : modules->files->look_up)(module, queries, count);
    if (!take_room(queries, count, left_bytes))
        symtab_forget_names(queries, count);
    for (const struct symtab_query *query = queries; query < queries + count; query++) {
        struct batch_frame *frame = query->context;
        frame->name = query->name;
        frame->owns_name = query == queries || query->name != query[-1].name;
        if (query->name && is_known_by_instruction(frame))
            frame->offset = query->function;
    }
}

bool naming_name_frames(struct batch *batch)
{
    struct symtab_query *queries = calloc(batch->frames.count, sizeof *queries);
    if (!queries)
        return false;
    if (batch->modules->files->before_naming)
        batch->modules->files->before_naming();
    size_t count = 0, left_bytes = MAX(LEAST_NAMES_BYTES, 4 * batch->limit_bytes);
    TABLE_EACH (struct batch_frame, frame, &batch->frames)
        if (frame->module && !frame->name)
            queries[count++] = query_for(frame);
    qsort(queries, count, sizeof *queries, compare_modules);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && module_of(&queries[end]) == module_of(&queries[first]))
            end++;
        name_in_module(batch->modules, queries + first, end - first, &left_bytes);
    }
    free(queries);
    return true;
}
