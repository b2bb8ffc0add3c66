#include "send/receipt.h"

#include <string.h>

#include "base/clock.h"
#include "probe_protocol.h"
#include "unit.h"

static char long_text[PROBE_MAX_FUNCTION_BYTES + 2];
static uint8_t bytes[4 * RECEIPT_MAX_BYTES];

#define TEXT_OF(length) (long_text + sizeof long_text - 1 - (length))

static const struct receipt_case {
    const char *name;
    size_t probes;
    const char *function;
    size_t values;
    const char *value;
    bool is_taken;
} cases[] = {
    {"no probes", 0, "", 0, "", true},
    {"the largest", PROBE_MAX_PER_SERVICE, TEXT_OF(PROBE_MAX_FUNCTION_BYTES), PROBE_MAX_VALUES,
     TEXT_OF(PROBE_MAX_VALUE_BYTES), true},
    {"too many probes", PROBE_MAX_PER_SERVICE + 1, "f", 0, "", false},
    {"too many values", 1, "f", PROBE_MAX_VALUES + 1, "ret", false},
    {"a long function", 1, TEXT_OF(PROBE_MAX_FUNCTION_BYTES + 1), 0, "", false},
    {"a long value", 1, "f", 1, TEXT_OF(PROBE_MAX_VALUE_BYTES + 1), false},
    {"no function", 1, "", 0, "", false},
    {"an empty value", 1, "f", 1, "", false},
    {"a control character", 1, "f\033[2J", 0, "", false},
};

static size_t pack(struct receipt_case from, bool has_tokens)
{
    memset(long_text, 'x', sizeof long_text - 1);
    char *values[PROBE_MAX_VALUES + 1];
    for (size_t i = 0; i < from.values; i++)
        values[i] = (char *)from.value;
    Ember__Probe probe = EMBER__PROBE__INIT, *probes[PROBE_MAX_PER_SERVICE + 1];
    probe.id = 1;
    probe.remaining_ms = UINT64_MAX;
    probe.function = (char *)from.function;
    probe.n_values = from.values;
    probe.values = values;
    for (size_t i = 0; i < from.probes; i++)
        probes[i] = &probe;
    Ember__Receipt message = EMBER__RECEIPT__INIT;
    message.magic = RECEIPT_MAGIC;
    message.n_probes = from.probes;
    message.probes = probes;
    message.has_tokens = has_tokens;
    return ember__receipt__pack(&message, bytes);
}

static size_t pack_one(bool has_tokens)
{
    return pack((struct receipt_case){.probes = 1, .function = "f"}, has_tokens);
}

START_TEST(a_receipt_keeps_to_the_limits)
{
    size_t size_bytes = pack(cases[_i], true);
    struct receipt *receipt = receipt_read(bytes, size_bytes, 1, true);
    ck_assert_msg((receipt != NULL) == cases[_i].is_taken, "%s", cases[_i].name);
    ck_assert_uint_le(size_bytes, RECEIPT_MAX_BYTES);
    receipt_release(receipt);
}
END_TEST

START_TEST(other_replies_are_not_receipts)
{
    static const char *const replies[] = {"", "stored: http://127.0.0.1/\n", "{\"id\": \"00\"}\n",
                                          "\x18\x01"};
    for (size_t i = 0; i < ARRAY_LEN(replies); i++)
        ck_assert_ptr_null(receipt_read(replies[i], strlen(replies[i]), 1, true));
    ck_assert_ptr_null(receipt_read(bytes, pack_one(false) - 1, 1, true));
}
END_TEST

START_TEST(both_sides_must_have_a_token)
{
    bool has_tokens = _i & 1, sent_token = _i & 2;
    struct receipt *receipt = receipt_read(bytes, pack_one(has_tokens), 1, sent_token);
    ck_assert(receipt->is_authorised == (_i == 3));
    receipt_release(receipt);
}
END_TEST

START_TEST(no_probe_lasts_over_a_day)
{
    struct receipt *receipt = receipt_read(bytes, pack_one(true), 1, true);
    ck_assert_uint_eq(receipt_expiry_ns(receipt, receipt->message->probes[0]) - receipt->received_ns,
                      86400 * SECOND_NS);
    receipt_release(receipt);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("receipt");
    tcase_add_loop_test(tests, a_receipt_keeps_to_the_limits, 0, CASE_COUNT(cases));
    tcase_add_test(tests, other_replies_are_not_receipts);
    tcase_add_loop_test(tests, both_sides_must_have_a_token, 0, 4);
    tcase_add_test(tests, no_probe_lasts_over_a_day);
    Suite *suite = suite_create("receipt");
    suite_add_tcase(suite, tests);
    return suite;
}
