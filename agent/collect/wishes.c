#include "collect/wishes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "collect/governor.h"
#include "collect/near_names.h"
#include "observe/plans.h"

#define MOST_ENTRIES 64 /* a plan tells which of so many queries it matches */
#define NAMED_MATCHES 64
#define SENTENCE_BYTES 900

struct match {
    uint64_t key;
    char *name; /* only the first few have one */
};

/* A pattern with one value, or none. */
struct entry {
    uint64_t key;
    uint64_t id; /* of its probe, or 0 for a pin */
    char *pattern, *value;
    struct table matches;
    char *inlined_name; /* of a function that has no code of its own */
    char *also_inlined_name;
    char *value_trouble;
    bool is_not_allowed;
    struct near_names near;
};

static void add_entry(struct wishes *wishes, uint64_t id, const char *pattern, const char *value)
{
    struct entry entry = {.key = wishes->entries.count,
                          .id = id,
                          .pattern = strdup(pattern),
                          .value = value && *value ? strdup(value) : NULL,
                          .matches = TABLE_OF(struct match)};
    struct entry *row =
        entry.pattern && entry.key < MOST_ENTRIES ? table_find_or_add(&wishes->entries, entry.key) : NULL;
    if (row) {
        *row = entry;
    } else {
        free(entry.pattern);
        free(entry.value);
    }
}

static void deinit_entry(struct entry *entry)
{
    TABLE_EACH (struct match, match, &entry->matches)
        free(match->name);
    table_deinit(&entry->matches);
    free(entry->pattern);
    free(entry->value);
    free(entry->inlined_name);
    free(entry->also_inlined_name);
    free(entry->value_trouble);
}

void wishes_init(struct wishes *wishes, const struct settings *settings)
{
    wishes->entries = TABLE_OF(struct entry);
    const char *pattern = settings_pins(settings), *end = pattern + settings->pins_bytes;
    for (const char *value; pattern < end && (value = pattern + strlen(pattern) + 1) < end;
         pattern = value + strlen(value) + 1) {
        add_entry(wishes, 0, pattern, value);
        near_names_expect(pattern);
    }
    wishes->has_pins = wishes->entries.count;
}

void wishes_deinit(struct wishes *wishes)
{
    TABLE_EACH (struct entry, entry, &wishes->entries)
        deinit_entry(entry);
    table_deinit(&wishes->entries);
}

static void keep_first(char **kept, const char *text)
{
    if (!*kept && text)
        *kept = strdup(text);
}

static void add_match(struct entry *entry, uint32_t module, const struct planned_function *function)
{
    if (!entry->id)
        near_names_note_match(entry->pattern);
    if (!function->plan->function)
        return keep_first(&entry->inlined_name, function->name);
    struct match *match = table_find_or_add(&entry->matches, patched_key(module, function->plan->function));
    if (match && (entry->matches.count <= NAMED_MATCHES || function->plan->refusal))
        keep_first(&match->name, function->name);
}

static enum probe_level level_needed(const struct plan *plan)
{
    enum probe_level needed = plan->value_count ? PROBES_VALUES : PROBES_COUNT;
    for (const struct plan_value *value = plan_values(plan); value < plan_values(plan) + plan->value_count;
         value++)
        if (value->read_count || value->format == VALUE_STRING)
            needed = PROBES_MEMORY;
    return needed;
}

static struct entry *entry_at(const struct wishes *wishes, size_t number)
{
    return table_row(&wishes->entries, (uint32_t)number);
}

/* What a value needs shows only in its plan, so a probe's values are first planned one by one. */
static void check_value(struct wishes *wishes, struct entry *entry, struct process *process, uint32_t module)
{
    struct plans plans;
    plans_make(process, module, &(struct plan_query){entry->pattern, entry->value, 0}, 1, false, &plans);
    for (size_t i = 0; i < plans.function_count; i++)
        entry->is_not_allowed |= level_needed(plans.functions[i].plan) > wishes->most;
    plans_deinit(&plans);
}

static void plan(struct wishes *wishes, struct process *process, uint32_t module, bool wants_near_names,
                 struct plans *plans)
{
    struct plan_query queries[MOST_ENTRIES];
    TABLE_EACH (struct entry, entry, &wishes->entries) {
        if (entry->id && entry->value && wishes->most < PROBES_MEMORY && !wants_near_names)
            check_value(wishes, entry, process, module);
        queries[entry->key] =
            (struct plan_query){entry->pattern, entry->is_not_allowed ? NULL : entry->value, 0};
    }
    plans_make(process, module, queries, wishes->entries.count, wants_near_names, plans);
    if (plans->failure)
        warning_post(WARNING_NO_PLANS, "calls in %s are not counted, since %s",
                     module == process->program ? process->name : plans->module_name, plans->failure);
    for (const struct plan_note *note = plans->notes; note < plans->notes + plans->note_count; note++) {
        struct entry *entry = entry_at(wishes, note->query);
        if (note->kind == NOTE_BAD_VALUE)
            keep_first(&entry->value_trouble, note->text);
        else if (note->kind == NOTE_ALSO_INLINED)
            keep_first(&entry->also_inlined_name, note->text);
        else if (note->kind == NOTE_NEAR_NAME)
            near_names_add(entry->id ? &entry->near : near_names_of(entry->pattern), note->text,
                           note->distance);
    }
}

static void order(struct wishes *wishes, struct patched *patched, uint32_t image,
                  const struct planned_function *function, bool is_late)
{
    uint32_t module = process_module(patched->process, image);
    unsigned pins = 0, probes = 0;
    TABLE_EACH (struct entry, entry, &wishes->entries) {
        if (!(function->queries >> entry->key & 1))
            continue;
        add_match(entry, module, function);
        ++*(entry->id ? &probes : &pins);
    }
    /* A probe may match thousands of functions, so the governor tries them a few at a time. */
    struct patched_function *old =
        patched_of(patched, patched_find_known(patched, module, function->plan->function));
    struct order order = {.level = pins  ? LEVEL_PATHS
                                   : old ? old->ordered_level
                                         : LEVEL_OFF,
                          .is_pinned = pins > 0,
                          .is_late = is_late || !pins};
    struct known_function *known =
        function->plan->function ? patched_order_plan(patched, image, function->plan, order) : NULL;
    if (known)
        known->probes = (uint8_t)probes;
    wishes->has_unreviewed_pins |= pins > 0;
}

static bool lacks_match(const struct entry *entry)
{
    return !entry->matches.count && !entry->inlined_name;
}

static bool wants_near_names(struct wishes *wishes, struct module *module)
{
    bool is_wanted = false;
    TABLE_EACH (struct entry, entry, &wishes->entries)
        is_wanted |= lacks_match(entry) &&
                     (entry->id || (near_names_of(entry->pattern) && !module->has_given_near_names));
    module->has_given_near_names |= is_wanted;
    return is_wanted;
}

void wishes_follow_loads(struct wishes *wishes, struct patched *patched, bool is_late)
{
    struct process *process = patched->process;
    uint32_t all_loads = LOAD_ACQUIRE(patched->shared->all_loads);
    if (!wishes->entries.count || all_loads == wishes->all_loads)
        return;
    if (!wishes->all_loads)
        plans_prepare(process->modules);
    wishes->all_loads = all_loads;
    process_follow_images(process);
    bool is_new[IMAGES_MAX] = {0};
    for (uint32_t image = IMAGE_PROGRAM; image < process->images_followed; image++) {
        uint8_t loads = LOAD_RELAXED(patched->shared->loads[image]);
        if (!(is_new[image] = loads != wishes->loads[image] && process_module(process, image)))
            continue;
        wishes->loads[image] = loads;
        struct plans plans;
        plan(wishes, process, process_module(process, image), false, &plans);
        for (size_t i = 0; i < plans.function_count; i++)
            order(wishes, patched, image, &plans.functions[i], is_late);
        plans_deinit(&plans);
    }
    for (uint32_t image = IMAGE_PROGRAM; image < process->images_followed; image++) {
        struct plans plans = {0};
        if (is_new[image] &&
            wants_near_names(wishes, modules_get(process->modules, process_module(process, image))))
            plan(wishes, process, process_module(process, image), true, &plans);
        plans_deinit(&plans);
    }
}

static const struct known_function *known_of(const struct patched *patched, const struct match *match)
{
    return patched_find_known(patched, (uint32_t)(match->key >> 32), (uint32_t)match->key);
}

/* How the functions of an entry stand. */
struct tally {
    size_t all, refused, untimed, waiting, in_bursts;
    char sentence[SENTENCE_BYTES];
};

static void add_clause(struct tally *tally, const char *name, const char *verb, const char *reason)
{
    size_t used = strlen(tally->sentence);
    if (name && used + strlen(name) + strlen(verb) + strlen(reason) + 100 < sizeof tally->sentence)
        sprintf(tally->sentence + used, "%s%s %s, since %s", used ? "; " : "", name, verb, reason);
}

/* Whether the function is past being tried out, and is counted as it is going to be. Accepts NULL. */
static bool is_settled(const struct patched_function *function)
{
    return function && (function->is_measured || function->stays_on) &&
           (function->share.duty < 1 ||
            (function->ordered_level && LOAD_RELAXED(function->shown->watch) % 2));
}

static void tally_entry(struct tally *tally, const struct entry *entry, const struct patched *patched)
{
    if (entry->inlined_name && !entry->matches.count) {
        tally->all++, tally->refused++;
        add_clause(tally, entry->inlined_name, "is not counted", refusal_text(REFUSAL_INLINED));
    }
    add_clause(tally, entry->also_inlined_name, "may have more calls than are counted",
               "it has been inlined in some places");
    TABLE_EACH (struct match, match, &entry->matches) {
        const struct known_function *known = known_of(patched, match);
        const struct patched_function *function = patched_of(patched, known);
        enum refusal refusal = known ? patched_refusal(patched, known) : REFUSAL_NO_MEMORY;
        if (refusal == REFUSAL_UNLOADED || (refusal == REFUSAL_PART && entry->matches.count > 1))
            continue;
        tally->all++;
        tally->refused += refusal != REFUSAL_NONE;
        tally->waiting += !refusal && !is_settled(function);
        tally->in_bursts += !refusal && function && function->share.duty < 1;
        tally->untimed += !refusal && function && function->shown->is_untimed;
        if (refusal)
            add_clause(tally, match->name, "is not counted", refusal_text(refusal));
        else if (function && function->shown->is_untimed)
            add_clause(tally, match->name, "is counted but not timed", "not all of its exits can be patched");
    }
}

static void add_totals(struct tally *tally)
{
    size_t used = strlen(tally->sentence);
    if (tally->all > 1 && tally->refused + tally->untimed)
        snprintf(tally->sentence + used, sizeof tally->sentence - used,
                 "%s%zu functions match: %zu not counted, %zu not timed", used ? ". In all, " : "",
                 tally->all, tally->refused, tally->untimed);
}

/* A pattern that has several values is told of once. */
static bool is_repeated(const struct wishes *wishes, const struct entry *entry)
{
    for (const struct entry *earlier = wishes->entries.rows; earlier < entry; earlier++)
        if (earlier->id == entry->id && !strcmp(earlier->pattern, entry->pattern))
            return true;
    return false;
}

/* A warning is one line, so only the first gets its reason. */
static void warn_of_bad_values(const struct wishes *wishes)
{
    const struct entry *first = NULL;
    char others[SENTENCE_BYTES] = "";
    TABLE_EACH (struct entry, entry, &wishes->entries) {
        if (entry->id || !entry->value_trouble)
            continue;
        size_t used = strlen(others);
        if (first)
            snprintf(others + used, sizeof others - used, "%s%s:%s",
                     used ? ", " : ". Also not recorded: ", entry->pattern, entry->value);
        else
            first = entry;
    }
    if (first)
        warning_post(WARNING_BAD_VALUE, "%s:%s is not recorded: %s%s", first->pattern, first->value,
                     first->value_trouble, others);
}

void wishes_review_pins(struct wishes *wishes, const struct patched *patched)
{
    if (!wishes->has_unreviewed_pins)
        return;
    wishes->has_unreviewed_pins = false;
    struct tally tally = {0};
    TABLE_EACH (struct entry, entry, &wishes->entries) {
        if (!entry->id && !is_repeated(wishes, entry))
            tally_entry(&tally, entry, patched);
    }
    warn_of_bad_values(wishes);
    add_totals(&tally);
    if (*tally.sentence)
        warning_post(WARNING_UNPATCHED, "%s", tally.sentence);
}

static bool are_the_same(const struct wishes *wishes, const struct wish *probes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == wishes->probe_count || probes[i].id != wishes->probe_ids[i])
            return false;
    return count == wishes->probe_count;
}

void wishes_set_probes(struct process *process, const struct wish *probes, size_t count,
                       enum probe_level most)
{
    struct patched *patched;
    struct wishes *wishes = governor_wishes(process->governor, &patched);
    if (!wishes || (most == wishes->most && are_the_same(wishes, probes, count)))
        return;
    wishes_deinit(wishes);
    *wishes = (struct wishes){.most = most, .has_changed_probes = true};
    wishes_init(wishes, process->settings);
    TABLE_EACH (struct known_function, known, &patched->known)
        known->probes = 0;
    for (const struct wish *probe = probes; most && probe < probes + count; probe++) {
        wishes->is_left_out[wishes->probe_count] =
            wishes->entries.count + 1 + probe->value_count > MOST_ENTRIES;
        wishes->probe_ids[wishes->probe_count] = probe->id;
        if (wishes->is_left_out[wishes->probe_count++])
            continue;
        /* The first entry of each has no value, and the rest follow it. */
        add_entry(wishes, probe->id, probe->pattern, NULL);
        for (size_t i = 0; i < probe->value_count; i++)
            add_entry(wishes, probe->id, probe->pattern, probe->values[i]);
    }
    governor_review_soon(process->governor);
}

static enum wish_state judge_values(const struct wishes *wishes, const struct entry *first,
                                    char sentence[SENTENCE_BYTES])
{
    for (const struct entry *entry = first + 1;
         entry < entry_at(wishes, wishes->entries.count) && entry->id == first->id; entry++) {
        if (entry->is_not_allowed) {
            snprintf(sentence, SENTENCE_BYTES, "%s is not read, since that takes EMBERLINE_PROBES=%s",
                     entry->value, wishes->most < PROBES_VALUES ? "values or memory" : "memory");
            return WISH_NOT_ALLOWED;
        }
        if (entry->value_trouble) {
            snprintf(sentence, SENTENCE_BYTES, "%s is not read: %s", entry->value, entry->value_trouble);
            return WISH_BAD_VALUE;
        }
    }
    return WISH_EXACT;
}

static enum wish_state judge(const struct wishes *wishes, const struct entry *entry,
                             const struct patched *patched, struct tally *tally)
{
    if (!wishes->all_loads)
        return WISH_WAITING;
    if (lacks_match(entry)) {
        near_names_describe(&entry->near, entry->pattern, tally->sentence, sizeof tally->sentence);
        return WISH_NO_MATCH;
    }
    tally_entry(tally, entry, patched);
    add_totals(tally);
    enum wish_state of_values =
        tally->refused == tally->all ? WISH_REFUSED : judge_values(wishes, entry, tally->sentence);
    return of_values != WISH_EXACT ? of_values
           : tally->in_bursts      ? WISH_IN_BURSTS
           : tally->waiting        ? WISH_WAITING
                                   : WISH_EXACT;
}

void wishes_each_outcome(struct process *process, wish_visit *visit, void *context)
{
    struct patched *patched;
    const struct wishes *wishes = governor_wishes(process->governor, &patched);
    if (!wishes)
        return;
    for (size_t i = 0; i < wishes->probe_count; i++)
        if (wishes->is_left_out[i])
            visit(
                context, wishes->probe_ids[i], WISH_REFUSED,
                "a process takes at most 64 patterns and values, pins included, and other probes have those");
    TABLE_EACH (struct entry, entry, &wishes->entries) {
        if (!entry->id || entry->value)
            continue;
        struct tally tally = {0};
        enum wish_state state = judge(wishes, entry, patched, &tally);
        visit(context, entry->id, state, tally.sentence);
    }
}
