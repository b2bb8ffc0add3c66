#include "unwind/row_cache.h"

union packed_row {
    struct row row;
    uint64_t word;
};

static bool fits_row(struct rule rule)
{
    return rule.kind == RULE_SAME ||
           (rule.kind == RULE_AT_OFFSET && rule.value < 0 && rule.value >= INT16_MIN);
}

struct row row_from_rules(const struct cfi *cfi)
{
    const struct rules *rules = &cfi->rules;
    struct rule return_address = rules->registers[REGISTER_RETURN], fp = rules->registers[REGISTER_FP];
    if (return_address.kind == RULE_UNDEFINED)
        return (struct row){.kind = ROW_OUTERMOST};

    bool is_simple = !cfi->is_signal_frame && rules->cfa.kind == RULE_IN_REGISTER &&
                     (rules->cfa.value == REGISTER_SP || rules->cfa.value == REGISTER_FP) &&
                     (uint32_t)rules->cfa_offset < 1U << 29 && fits_row(return_address) && fits_row(fp) &&
                     rules->registers[REGISTER_SP].kind == RULE_SAME;
    if (!is_simple)
        return (struct row){.kind = ROW_COMPLEX};
    return (struct row){
        .kind = rules->cfa.value == REGISTER_SP ? ROW_FROM_SP : ROW_FROM_FP,
        .cfa_offset = (uint32_t)rules->cfa_offset,
        .return_offset = (int16_t)return_address.value,
        .fp_offset = (int16_t)fp.value,
    };
}

static uint64_t key_of(struct location location)
{
    return (uint64_t)location.image << 32 | location.pc;
}

static struct row_entry *set_of(struct row_cache *cache, uint64_t key)
{
    return cache->sets[key * 0x9e3779b97f4a7c15 >> (64 - ROW_CACHE_SET_BITS)];
}

bool row_cache_find(struct row_cache *cache, struct location *location, struct row *row)
{
    uint64_t key = key_of(*location);
    for (struct row_entry *entry = set_of(cache, key), *end = entry + ROW_CACHE_WAYS; entry < end; entry++) {
        uint32_t version = LOAD_ACQUIRE(entry->version);
        if (version & 1 || LOAD_ACQUIRE(entry->key) != key)
            continue;
        location->function = LOAD_ACQUIRE(entry->function);
        *row = (union packed_row){.word = LOAD_ACQUIRE(entry->row)}.row;
        return LOAD_RELAXED(entry->version) == version;
    }
    return false;
}

void row_cache_add(struct row_cache *cache, struct location location, struct row row)
{
    /* The ways take turns. */
    struct row_entry *set = set_of(cache, key_of(location)),
                     *entry = &set[LOAD_RELAXED(set[0].version) > LOAD_RELAXED(set[1].version)];
    uint32_t version = LOAD_RELAXED(entry->version) & ~1U;
    if (!atomic_compare_exchange_strong(&entry->version, &version, version + 1))
        return;
    STORE_RELEASE(entry->key, key_of(location));
    STORE_RELEASE(entry->function, location.function);
    STORE_RELEASE(entry->row, (union packed_row){.row = row}.word);
    STORE_RELEASE(entry->version, version + 2);
}
