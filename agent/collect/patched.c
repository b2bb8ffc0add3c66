#include "collect/patched.h"

#include <stdlib.h>

#define MOST_FUNCTIONS (FUNCTION_CHUNKS * FUNCTIONS_PER_CHUNK)

bool patched_init(struct patched *patched, struct process *process)
{
    const struct shared *shared = process->view.shared;
    *patched =
        (struct patched){.process = process,
                         .shared = shared ? VIEW_OF(&process->view, LOAD_ACQUIRE(shared->patches)) : NULL,
                         .known = TABLE_OF(struct known_function)};
    return patched->shared;
}

void patched_deinit(struct patched *patched)
{
    orders_deinit(&patched->orders);
    table_deinit(&patched->known);
    free(patched->functions);
}

struct known_function *patched_find_known(const struct patched *patched, uint32_t module, uint32_t offset)
{
    uint32_t row = table_find(&patched->known, patched_key(module, offset));
    return row == TABLE_NONE ? NULL : table_row(&patched->known, row);
}

struct known_function *patched_know(struct patched *patched, uint32_t module, uint32_t offset)
{
    return patched->known.count < 2 * MOST_FUNCTIONS
               ? table_find_or_add(&patched->known, patched_key(module, offset))
               : patched_find_known(patched, module, offset);
}

struct patched_function *patched_of_node(const struct patched *patched, const struct node *node)
{
    if (node->kind != SITE_FUNCTION)
        return NULL;
    return patched_of(
        patched, patched_find_known(patched, process_module(patched->process, node->image), node->offset));
}

bool patched_is_wanted(const struct patched *patched, const struct patched_function *function)
{
    const struct known_function *known = patched_known(patched, function);
    return patched_of(patched, known) == function && !patched_refusal(patched, known) &&
           (patched_is_pinned(function) || function->has_sleds || known->is_chosen || known->probes);
}

static struct shared_function *shown_at(struct patched *patched, uint32_t number)
{
    struct shared_function *chunk =
        view_at(&patched->process->view, LOAD_ACQUIRE(patched->shared->chunks[number / FUNCTIONS_PER_CHUNK]),
                FUNCTIONS_PER_CHUNK * sizeof *chunk);
    return chunk ? &chunk[number % FUNCTIONS_PER_CHUNK] : NULL;
}

static bool make_room(struct patched *patched)
{
    if (patched->count < patched->capacity)
        return true;
    uint32_t capacity = MAX(2 * patched->capacity, 16);
    struct patched_function *grown = realloc(patched->functions, capacity * sizeof *grown);
    patched->functions = grown ? grown : patched->functions;
    patched->capacity = grown ? capacity : patched->capacity;
    return grown;
}

static bool add_next(struct patched *patched)
{
    struct shared_function *shown = shown_at(patched, patched->count);
    if (!shown || !make_room(patched))
        return false;
    uint32_t module = process_module(patched->process, shown->image),
             offset = *(volatile uint32_t *)&shown->offset;
    struct known_function *known = patched_know(patched, module, offset);
    if (!known)
        return false;
    uint8_t level = LOAD_RELAXED(shown->level);
    patched->functions[patched->count] = (struct patched_function){
        .shown = shown,
        .module = module,
        .offset = offset,
        .known = (uint32_t)(known - (struct known_function *)patched->known.rows),
        .ordered_level = level,
        .has_sleds = shown->has_sleds,
        .timed_part = 1,
        .share = {.level = level == LEVEL_PATHS ? LEVEL_PATHS : LEVEL_FLAT, .duty = 1},
    };
    /* A child of fork goes on with what its parent was counting. */
    known->is_chosen |= !known->is_ordered && level && patched->process->settings->counts_auto;
    known->is_ordered = true;
    known->patched = ++patched->count;
    return true;
}

void patched_follow(struct patched *patched)
{
    uint32_t count = LOAD_ACQUIRE(patched->shared->function_count);
    while (patched->count < MIN(count, MOST_FUNCTIONS) && add_next(patched))
        continue;
}

uint32_t patched_image_of(const struct patched *patched, uint32_t module)
{
    const struct process *process = patched->process;
    for (uint32_t image = process->images_end; image-- > IMAGE_PROGRAM;)
        if (process->module_of_image[image] == module && LOAD_RELAXED(patched->shared->loads[image]))
            return image;
    return IMAGE_NONE;
}

/* The server shows a part's time as its function's, so the part is watched whenever that is. */
static struct known_function *know_with_parts(struct patched *patched, uint32_t module,
                                              const struct plan *plan)
{
    if (!patched_know(patched, module, plan->function))
        return NULL;
    uint32_t row = table_find(&patched->known, patched_key(module, plan->function));
    for (size_t i = 0; i < PLAN_MOST_PARTS && plan->parts[i]; i++) {
        struct known_function *part = patched_know(patched, module, plan->parts[i]);
        if (part && !part->patched && !part->owner) {
            part->owner = row + 1;
            part->is_ordered = true;
            patched->watch_serial++;
        }
    }
    return table_row(&patched->known, row);
}

struct known_function *patched_order_plan(struct patched *patched, uint32_t image, const struct plan *plan,
                                          struct order order)
{
    struct known_function *known = know_with_parts(patched, process_module(patched->process, image), plan);
    if (!known)
        return NULL;
    struct patched_function *function = patched_of(patched, known);
    bool can_patch = plan->site_count || (function && function->has_sleds);
    order.image = image;
    known->is_ordered = true;
    known->refusal = !can_patch                                  ? plan->refusal
                     : orders_add(&patched->orders, order, plan) ? REFUSAL_NONE
                                                                 : REFUSAL_NO_MEMORY;
    known->has_values = plan->value_count;
    known->reads = 0;
    for (const struct plan_value *value = plan_values(plan); value < plan_values(plan) + plan->value_count;
         value++)
        known->reads += value->read_count + (value->format == VALUE_STRING);
    if (function && !known->refusal)
        function->ordered_level = order.level;
    return known;
}

void patched_order_level(struct patched *patched, struct patched_function *function, enum count_level level)
{
    struct order order = {.number = (uint32_t)(function - patched->functions), .level = (uint8_t)level};
    if ((level == function->ordered_level && !function->may_be_cut) ||
        !orders_add(&patched->orders, order, NULL))
        return;
    function->ordered_level = (uint8_t)level;
    function->may_be_cut = false;
}

enum refusal patched_refusal(const struct patched *patched, const struct known_function *known)
{
    const struct patched_function *function = patched_of(patched, known);
    uint8_t refusal = known->refusal || !function ? known->refusal : LOAD_RELAXED(function->shown->refusal);
    return MIN(refusal, REFUSALS - 1);
}

void patched_set_watched(struct patched *patched, struct known_function *known, bool is_watched)
{
    patched->watch_serial += known->is_watched != is_watched;
    known->is_watched = is_watched;
}
