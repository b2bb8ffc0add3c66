#include "record/values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "record/code.h"
#include "record/hooks.h"

/* A site that overflows a large summary after this many values is worth a wide one. */
#define BUSY_SITE_VALUES 4096

struct observation {
    uintptr_t id;
    enum site_kind kind;
    uint64_t value, weight;
    const char *text;
};

static struct summary *replace_summary(struct summary *_Atomic *slot, struct arena *arena, unsigned capacity,
                                       bool has_texts, enum priority priority)
{
    void *memory = arena_alloc(arena, summary_bytes(capacity, has_texts), priority);
    if (!memory)
        return NULL;
    struct summary *summary = summary_init(memory, capacity, has_texts);
    if (LOAD_RELAXED(*slot))
        summary_merge(summary, LOAD_RELAXED(*slot));
    STORE_RELEASE(*slot, summary);
    return summary;
}

static bool deserves_widening(const struct summary *summary, const struct arena *arena)
{
    return summary->size == SUMMARY_LARGE && summary->capacity == SUMMARY_LARGE && !summary->has_texts &&
           summary->total >= BUSY_SITE_VALUES &&
           memory_budget_allows(PRIORITY_PATH, summary_bytes(SUMMARY_WIDE, false), arena_bytes(arena));
}

/* Automatic sites may be many, so their summaries leave room for every site's total. */
static enum priority priority_of(enum site_kind kind, bool is_large)
{
    if (site_is_automatic(kind))
        return is_large ? PRIORITY_PATH : PRIORITY_DETAIL;
    return is_large ? PRIORITY_DETAIL : PRIORITY_FUNCTION;
}

/* Adds to the summary in `slot`, replacing it with a larger one if it has no room. */
static bool add_to_slot(struct summary *_Atomic *slot, struct arena *arena, const struct observation *seen)
{
    if (LOAD_RELAXED(*slot) && deserves_widening(LOAD_RELAXED(*slot), arena))
        replace_summary(slot, arena, SUMMARY_WIDE, false, PRIORITY_PATH);
    struct summary *summary = LOAD_RELAXED(*slot);
    if (summary && summary_add(summary, seen->value, seen->text, seen->weight))
        return true;
    summary = replace_summary(slot, arena, summary ? SUMMARY_LARGE : SUMMARY_SMALL, seen->kind == SITE_TEXT,
                              priority_of(seen->kind, summary));
    return summary && summary_add(summary, seen->value, seen->text, seen->weight);
}

/* If an interrupted hook is in a summary, or there is no memory, only the total and the error
 * bounds learn of the value. */
static void add_to_node(struct recorder *recorder, struct node *node, const struct observation *seen)
{
    struct trie *trie = recorder->trie;
    if (node == trie->truncated) {
        shared_count_loss(LOST_VALUES, seen->weight);
        return;
    }
    bool is_listed = false;
    if (!LOAD_RELAXED(recorder->shared->buffers_in_use)) {
        STORE_RELAXED(recorder->shared->has_values, true);
        is_listed = add_to_slot(&node->summaries[buffer_enter(recorder->shared)], trie->arena, seen);
        buffer_leave(recorder->shared);
    }
    if (!is_listed)
        atomic_fetch_add(&node->count, seen->weight);
}

/* For a hook that has begun. Returns NULL, with the hook ended, if recording is off. */
static struct node *find_node(struct recorder *recorder, const struct hook_call *call)
{
    const struct site *site = &call->site;
    struct frame *top = LOAD_RELAXED(recorder->stack.top);
    struct node *node = node_find_child(LOAD_RELAXED(top->node), site->pc, site->id);
    bool is_fast = node && !LOAD_RELAXED(recorder->shared->buffers_in_use) &&
                   hook_is_fast(recorder, top, node, site->pc, site->id, call->sp);
    return is_fast ? node : calls_locate(recorder, call);
}

static ALWAYS_INLINE void record(const struct observation *seen, uintptr_t sp)
{
    if (seen->weight == 0 || seen->weight > VALUE_MAX_WEIGHT) {
        shared_count_loss(LOST_VALUES, seen->weight != 0);
        return;
    }
    struct recorder *recorder = recorder_attach(LOST_VALUES, seen->weight);
    if (!recorder)
        return;

    uintptr_t hook_sp = recorder_hook_sp(recorder);
    const struct hook_call call = {.site = {.pc = seen->id + seen->kind, .id = seen->id, .kind = seen->kind},
                                   .sp = sp};
    if (hook_sp && !stack_hook_was_abandoned(&recorder->stack, hook_sp, sp)) {
        struct critical_section section = critical_section_begin();
        struct node *parent = recorder_current_node(recorder);
        struct node *node = trie_child(recorder->trie, parent, &call.site, PRIORITY_PATH);
        add_to_node(recorder, node, seen);
        critical_section_end(&section);
        return;
    }

    hook_begin(recorder, sp);
    struct node *node = find_node(recorder, &call);
    if (node) {
        add_to_node(recorder, node, seen);
        hook_end(recorder);
    }
}

HOOK_PART void values_record_slowly(uintptr_t id, enum site_kind kind, uint64_t value, uint64_t weight,
                                    uintptr_t sp)
{
    /* The linker wraps the static agent's memcpy along with the host's. */
    if (!site_is_automatic(kind) || !code_is_agents(id))
        record(&(struct observation){.id = id, .kind = kind, .value = value, .weight = weight}, sp);
}

HOOK void ember_value_(const char *name, int64_t value, uint64_t weight)
{
    values_record((uintptr_t)name, SITE_INTEGER, (uint64_t)value, weight, CALLER_SP());
}

HOOK void ember_target_(const char *name, uintptr_t address)
{
    values_record((uintptr_t)name, SITE_TARGET, address, 1, CALLER_SP());
}

HOOK void ember_size_(uintptr_t return_address, enum site_kind kind, size_t size)
{
    values_record(return_address, kind, size, 1, CALLER_SP());
}

HOOK_PART void values_record_named(uintptr_t id, uint64_t number, const char *name, uintptr_t sp)
{
    record(&(struct observation){id, SITE_TEXT, number, 1, name}, sp);
}

HOOK_PART void values_record_text(uintptr_t id, const char *text, uintptr_t sp)
{
    char cut[SUMMARY_TEXT_BYTES];
    size_t length = strnlen(text, SUMMARY_TEXT_BYTES);
    if (length == SUMMARY_TEXT_BYTES) {
        length = text_cut(text, cut, sizeof cut);
        text = cut;
    }

    uint64_t hash = XXH3_64bits(text, length);
    if (!values_record_quickly(id, SITE_TEXT, hash, 1, sp))
        values_record_named(id, hash, text, sp);
}

HOOK void ember_text_(const char *name, const char *text)
{
    if (this_thread.active || LOAD_RELAXED(recording.is_on))
        values_record_text((uintptr_t)name, text ? text : "(null)", CALLER_SP());
}
