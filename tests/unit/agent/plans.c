#include <stdlib.h>
#include <string.h>

#include "observe/plan_check.h"
#include "unit.h"

static const struct {
    const char *pattern, *path, *program_name, *want;
} module_cases[] = {
    {"parse", "/lib/libfoo.so.1", NULL, "parse"},
    {"ns::parse[abi:cxx11](int)", "/lib/libfoo.so.1", NULL, "ns::parse[abi:cxx11](int)"},
    {"libfoo.so.1:parse", "/lib/libfoo.so.1.2.3", NULL, "parse"},
    {"libfoo.so:ns::parse", "/lib/libfoo.so.1", NULL, "ns::parse"},
    {"libfoo:::parse", "/lib/libfoo.so.1", NULL, "::parse"},
    {"libLLVM.so:*", "/lib/libLLVM-14.so.1", NULL, "*"},
    {"python3:*", "/bin/python3.11", "python3", "*"},
    {"libf*:parse", "/lib/libfoo.so", NULL, "parse"},
    {"/lib/*:parse", "/lib/libfoo.so", NULL, "parse"},
    {"libfoo:parse", "/lib/libfoobar.so", NULL, NULL},
    {"libfoo:parse", "/lib/libfoo-extra.so", NULL, NULL},
    {"libfoo.so.2:parse", "/lib/libfoo.so.1", NULL, NULL},
    {"redis-server:main", "/bin/redis-check-rdb", "redis-server", "main"},
    {"libstdc++.so.6+0x1a0", "/lib/libstdc++.so.6.0.30", NULL, "+0x1a0"},
    {"app+0x1a0", "/bin/other", "other", NULL},
};

START_TEST(a_pattern_may_choose_a_module)
{
    ck_assert_pstr_eq(
        plans_pattern_in(module_cases[_i].pattern, module_cases[_i].path, module_cases[_i].program_name),
        module_cases[_i].want);
}
END_TEST

struct reply {
    struct planner_record record;
    char name[8];
    struct plan plan;
    struct plan_point entry, exit;
    struct plan_pad pads[2];
};

_Static_assert(offsetof(struct reply, pads[2]) == sizeof(struct reply), "it ends with no padding");

static const struct image image = {.code_start = 0x1000, .size_bytes = 0x3000};
static const struct reply sound = {
    {.kind = RECORD_FUNCTION, .text_bytes = 8, .queries = 1},
    "parse",
    {.size_bytes = sizeof(struct reply) - offsetof(struct reply, plan),
     .function = 0x1100,
     .point_count = 2,
     .pad_count = 2,
     .site_count = 2},
    {.offset = 0x1100,
     .room_bytes = 1,
     .exit_hook_at = PLAN_NO_HOOK,
     .copied_bytes = 1,
     .code_bytes = 6,
     .links = {{0x1101, 2, 6}}},
    {.offset = 0x1120, .site = 1, .room_bytes = 5, .exit_hook_at = 5, .copied_bytes = 6, .code_bytes = 6},
    {{.offset = 0x1130}, {.offset = 0x1135}},
};

#define SET(member, value) offsetof(struct reply, member), sizeof sound.member, value

static const struct {
    const char *name;
    size_t at, bytes;
    uint64_t value;
} damages[] = {
    {"an unknown record", SET(record.kind, 9)},
    {"a text past the end", SET(record.text_bytes, 1 << 20)},
    {"a query that was not asked", SET(record.queries, 2)},
    {"a name with no end", SET(name, 0x6161616161616161)},
    {"a name with a control character", SET(name[1], '\033')},
    {"a wrong size", SET(plan.size_bytes, sizeof(struct plan))},
    {"more points than there are", SET(plan.point_count, 3)},
    {"more sites than have points", SET(plan.site_count, 3)},
    {"an unknown refusal", SET(plan.refusal, REFUSALS)},
    {"a point in the headers", SET(entry.offset, 0x40)},
    {"a point's room past the image", SET(exit.offset, 0x2ffe)},
    {"a site that is skipped", SET(exit.site, 2)},
    {"too much code", SET(entry.code_bytes, PLAN_CODE_BYTES + 1)},
    {"more copied than there is", SET(entry.copied_bytes, 7)},
    {"an exit with no hook", SET(exit.exit_hook_at, PLAN_NO_HOOK)},
    {"a hook past the code", SET(exit.exit_hook_at, 6)},
    {"a hook inside a link", SET(entry.exit_hook_at, 3)},
    {"a link past the code", SET(entry.links[0].end, 7)},
    {"a link out of the image", SET(entry.links[0].target, 0x3001)},
    {"an exit that is a call", SET(exit.is_call, 1)},
    {"an ending that is nowhere", SET(exit.ending_at, 1)},
    {"a pad past the image", SET(pads[1].offset, 0x2ffc)},
};

static struct plans check(const struct reply *reply, size_t size_bytes)
{
    struct plans plans;
    void *copy = malloc(size_bytes);
    ck_assert_ptr_nonnull(copy);
    plan_check_reply((struct planner_bytes){memcpy(copy, reply, size_bytes), size_bytes}, &image, 1, &plans);
    return plans;
}

START_TEST(a_whole_reply_is_taken_and_no_part_of_one)
{
    for (size_t bytes = 1; bytes <= sizeof sound; bytes++) {
        struct plans plans = check(&sound, bytes);
        ck_assert_uint_eq(plans.function_count, bytes == sizeof sound);
        ck_assert(plans.function_count ? !strcmp(plans.functions->name, "parse") : plans.failure != NULL);
        plans_deinit(&plans);
    }
}
END_TEST

START_TEST(a_damaged_reply_gives_no_plans)
{
    struct reply reply = sound;
    memcpy((char *)&reply + damages[_i].at, &damages[_i].value, damages[_i].bytes);
    struct plans plans = check(&reply, sizeof reply);
    ck_assert_msg(plans.failure && !plans.function_count, "%s", damages[_i].name);
    plans_deinit(&plans);
}
END_TEST

Suite *test_suite(void)
{
    TCase *group = tcase_create("plans");
    tcase_add_loop_test(group, a_pattern_may_choose_a_module, 0, CASE_COUNT(module_cases));
    tcase_add_test(group, a_whole_reply_is_taken_and_no_part_of_one);
    tcase_add_loop_test(group, a_damaged_reply_gives_no_plans, 0, CASE_COUNT(damages));
    Suite *suite = suite_create("plans");
    suite_add_tcase(suite, group);
    return suite;
}
