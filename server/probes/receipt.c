#include "probes/receipt.h"

#include "probe_protocol.h"

static Ember__Probe *encode_probe(struct arena *arena, const struct probe *probe)
{
    const GArray *values = probe_list_values(arena, probe);
    Ember__Probe *out = ARENA_NEW(arena, Ember__Probe, 1);
    ember__probe__init(out);
    out->id = (uint64_t)probe->id;
    out->remaining_ms = (uint64_t)MAX(probe->until_ms - time_now_ms(), 0);
    out->function = (char *)probe->function;
    out->n_values = values->len;
    out->values = (char **)values->data;
    return out;
}

void receipt_encode(const GArray *probes, bool has_tokens, GString *out)
{
    SCOPED_ARENA(arena);
    Ember__Receipt receipt = EMBER__RECEIPT__INIT;
    receipt.magic = RECEIPT_MAGIC;
    receipt.has_tokens = has_tokens;
    receipt.n_probes = probes->len;
    receipt.probes = ARENA_NEW(&arena, Ember__Probe *, probes->len);
    for (size_t i = 0; i < probes->len; i++)
        receipt.probes[i] = encode_probe(&arena, &g_array_index(probes, struct probe, i));
    g_string_set_size(out, ember__receipt__get_packed_size(&receipt));
    ember__receipt__pack(&receipt, (uint8_t *)out->str);
}
