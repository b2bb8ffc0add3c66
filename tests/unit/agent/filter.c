#include "confine/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define CALL SYS_getppid /* It ignores its arguments. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, k, then, otherwise) BPF_JUMP(BPF_JMP | (test), k, then, otherwise)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define STEPS(...)                                                                                           \
    {                                                                                                        \
        sizeof(struct sock_filter[]){__VA_ARGS__} / sizeof(struct sock_filter), (struct sock_filter[])       \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

static const struct {
    const char *name;
    enum verdict want;
    struct sock_fprog filter;
} cases[] = {
    {"allows", VERDICT_ALLOWS, STEPS(RETURN(ALLOW))},
    {"logs", VERDICT_ALLOWS, STEPS(RETURN(LOG))},
    {"refuses", VERDICT_REFUSES, STEPS(RETURN(ERRNO | EPERM))},
    {"feigns success", VERDICT_HARMS, STEPS(RETURN(ERRNO))},
    {"traps", VERDICT_HARMS, STEPS(RETURN(TRAP))},
    {"traces", VERDICT_HARMS, STEPS(RETURN(TRACE))},
    {"notifies", VERDICT_HARMS, STEPS(RETURN(USER_NOTIF))},
    {"kills the thread", VERDICT_HARMS, STEPS(RETURN(KILL_THREAD))},
    {"kills another call", VERDICT_ALLOWS,
     STEPS(LOAD(nr), IF(BPF_JEQ, SYS_mount, 0, 1), RETURN(KILL_PROCESS), RETURN(ALLOW))},
    {"kills one argument", VERDICT_HARMS,
     STEPS(LOAD(args[5]), IF(BPF_JEQ, 77, 0, 1), RETURN(KILL_PROCESS), RETURN(ALLOW))},
    {"refuses one argument", VERDICT_REFUSES,
     STEPS(LOAD(args[0]), IF(BPF_JSET, 4, 0, 1), RETURN(ERRNO | EPERM), RETURN(ALLOW))},
    {"kills by address", VERDICT_HARMS,
     STEPS(LOAD(instruction_pointer), IF(BPF_JGT, 77, 1, 0), RETURN(KILL_PROCESS), RETURN(ALLOW))},
    {"returns an argument", VERDICT_HARMS, STEPS(LOAD(args[0]), BPF_STMT(BPF_RET | BPF_A, 0))},
    {"divides by an argument", VERDICT_HARMS,
     STEPS(LOAD(args[0]), BPF_STMT(BPF_MISC | BPF_TAX, 0), BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
           RETURN(ALLOW))},
    {"keeps the number across a branch", VERDICT_ALLOWS,
     STEPS(LOAD(nr), BPF_STMT(BPF_ST, 3), LOAD(args[0]), IF(BPF_JEQ, 1, 0, 1), LOAD(args[1]),
           BPF_STMT(BPF_LD | BPF_MEM, 3), IF(BPF_JEQ, CALL, 1, 0), RETURN(TRAP), RETURN(ALLOW))},
    {"has no end", VERDICT_HARMS, STEPS(LOAD(nr))},
    {"jumps out", VERDICT_HARMS, STEPS(BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), RETURN(ALLOW))},
    {"is empty", VERDICT_HARMS, {0, NULL}},
};

START_TEST(known_filters)
{
    enum verdict got = filter_judge(&cases[_i].filter, CALL);
    ck_assert_msg(got == cases[_i].want, "%s: got verdict %d", cases[_i].name, (int)got);
}
END_TEST

START_TEST(branches_that_meet_again_do_not_multiply)
{
    static struct sock_filter steps[BPF_MAXINSNS];
    for (size_t i = 0; i < BPF_MAXINSNS - 2; i += 2) {
        steps[i] = (struct sock_filter)LOAD(args[0]);
        steps[i + 1] = (struct sock_filter)IF(BPF_JEQ, i, i < BPF_MAXINSNS - 8 ? 4 : 0, 0);
    }
    steps[BPF_MAXINSNS - 2] = steps[BPF_MAXINSNS - 1] = (struct sock_filter)RETURN(ALLOW);
    ck_assert_int_eq(filter_judge(&(struct sock_fprog){BPF_MAXINSNS, steps}, CALL), VERDICT_ALLOWS);
}
END_TEST

enum {
    RANDOM_FILTERS = 400,
    RANDOM_STEPS = 40,
    ARGUMENT_VALUES = 8, /* of each of two arguments */
};

#define PICK(seed, ...)                                                                                      \
    ((const uint32_t[]){__VA_ARGS__}[random_next(seed) % ARRAY_LEN(((const uint32_t[]){__VA_ARGS__}))])

static struct sock_filter random_step(uint64_t *seed, bool reads_arguments)
{
    uint32_t source = PICK(seed, BPF_K, BPF_K, BPF_X),
             k = PICK(seed, 1, 2, 3, 5, 31, CALL, 0xc000003e, UINT32_MAX);
    uint32_t field = reads_arguments ? PICK(seed, 0, 16, 24) : PICK(seed, 0, 0, 4), cell = PICK(seed, 0, 15);
    uint32_t operation = PICK(seed, BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_OR, BPF_AND, BPF_XOR);
    struct sock_filter jump = IF(PICK(seed, BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) | source, k, 0, 0);
    jump.jt = (uint8_t)(random_next(seed) % 8);
    jump.jf = (uint8_t)(random_next(seed) % 3);
    const struct sock_filter choices[] = {
        jump,
        jump,
        BPF_STMT(BPF_JMP | BPF_JA, 1),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field),
        BPF_STMT(PICK(seed, BPF_LD, BPF_LDX) | PICK(seed, BPF_IMM, BPF_LEN), k),
        BPF_STMT(PICK(seed, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_ST, BPF_STX), cell),
        BPF_STMT(BPF_MISC | PICK(seed, BPF_TAX, BPF_TXA), 0),
        BPF_STMT(BPF_ALU | operation | source, k),
        BPF_STMT(BPF_ALU | PICK(seed, BPF_LSH, BPF_RSH, BPF_NEG), k % 32),
    };
    return choices[random_next(seed) % ARRAY_LEN(choices)];
}

/* It lets other calls through, and ends in a verdict that depends on the accumulator. */
static struct sock_fprog random_filter(uint64_t seed, bool reads_arguments, struct sock_filter *steps)
{
    const struct sock_filter head[] = {LOAD(nr),
                                       IF(BPF_JEQ, CALL, 1, 0),
                                       RETURN(ALLOW),
                                       BPF_STMT(BPF_ST, 0),
                                       BPF_STMT(BPF_ST, 15),
                                       BPF_STMT(BPF_MISC | BPF_TAX, 0)};
    size_t count = 0;
    for (; count < ARRAY_LEN(head); count++)
        steps[count] = head[count];
    while (count < RANDOM_STEPS - 12)
        steps[count++] = random_step(&seed, reads_arguments);
    while (count < RANDOM_STEPS - 2)
        steps[count] = (struct sock_filter)IF(BPF_JSET, 1U << count % 5, 0, 0), count++;
    steps[count - 1].jt = 1;
    for (int i = 0; i < 2; i++)
        steps[count++] = (struct sock_filter)BPF_STMT(
            BPF_RET | BPF_K,
            PICK(&seed, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_KILL_PROCESS));
    return (struct sock_fprog){RANDOM_STEPS, steps};
}

static enum verdict ask_the_kernel(const struct sock_fprog *filter)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) != 0)
            syscall(SYS_exit_group, 99);
        enum verdict worst = VERDICT_ALLOWS;
        for (long i = 0; i < (long)ARGUMENT_VALUES * ARGUMENT_VALUES; i++)
            if (syscall(CALL, i % ARGUMENT_VALUES, i / ARGUMENT_VALUES) < 0)
                worst = VERDICT_REFUSES;
        syscall(SYS_exit_group, worst);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFSIGNALED(status) || WEXITSTATUS(status) != 99, "the kernel rejects the filter");
    return WIFSIGNALED(status) ? VERDICT_HARMS : WEXITSTATUS(status);
}

/* Where no argument matters the verdict is exact. Otherwise it may be worse than the kernel's, never better.
 */
START_TEST(random_filters_against_the_kernel)
{
    bool reads_arguments = _i;
    size_t agreed[VERDICT_HARMS + 1] = {0};
    for (uint64_t seed = 0; seed < RANDOM_FILTERS; seed++) {
        struct sock_filter steps[RANDOM_STEPS];
        struct sock_fprog filter = random_filter(seed << 32, reads_arguments, steps);
        enum verdict ours = filter_judge(&filter, CALL), kernels = ask_the_kernel(&filter);
        ck_assert_msg(reads_arguments ? ours >= kernels : ours == kernels,
                      "seed %d: %d, and the kernel's is %d", (int)seed, (int)ours, (int)kernels);
        agreed[ours] += ours == kernels;
    }
    for (size_t verdict = 0; verdict < ARRAY_LEN(agreed); verdict++)
        ck_assert_uint_gt(agreed[verdict], RANDOM_FILTERS / 10);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("filter");
    tcase_add_loop_test(tests, known_filters, 0, CASE_COUNT(cases));
    tcase_add_test(tests, branches_that_meet_again_do_not_multiply);
    tcase_add_loop_test(tests, random_filters_against_the_kernel, 0, 2);
    Suite *suite = suite_create("filter");
    suite_add_tcase(suite, tests);
    return suite;
}
