/* Runs the filter with the call's number known and its arguments not, taking both ways of a branch that could
 * go either way. Jumps only go forwards, so by always advancing the path that is furthest behind, and merging
 * paths that meet, it visits each instruction once at most. */
#include "confine/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#ifdef __x86_64__
#define OUR_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OUR_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define MAX_PATHS 24

/* The scratch memory, and then the two registers. */
enum cell {
    CELL_A = BPF_MEMWORDS,
    CELL_X,
    CELL_COUNT,
};

struct value {
    uint32_t bits;
    bool is_known;
};

#define KNOWN(number) ((struct value){(number), true})
#define UNKNOWN ((struct value){0, false})

struct path {
    uint32_t position;
    uint32_t known; /* a bit for each cell */
    uint32_t cells[CELL_COUNT];
};

struct run {
    const struct sock_fprog *filter;
    uint32_t call;
    enum verdict worst;
    size_t path_count;
    struct path paths[MAX_PATHS];
};

static struct value get(const struct path *path, uint32_t cell)
{
    return (struct value){path->cells[cell], path->known >> cell & 1};
}

static void set(struct path *path, uint32_t cell, struct value value)
{
    path->cells[cell] = value.bits;
    path->known = (path->known & ~(1U << cell)) | (uint32_t)value.is_known << cell;
}

static void merge(struct path *into, const struct path *other)
{
    into->known &= other->known;
    for (uint32_t cell = 0; cell < CELL_COUNT; cell++)
        if (into->cells[cell] != other->cells[cell])
            set(into, cell, UNKNOWN);
}

static enum verdict verdict_of(struct value result)
{
    uint32_t action = result.is_known ? result.bits & SECCOMP_RET_ACTION_FULL : SECCOMP_RET_KILL_PROCESS;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return VERDICT_ALLOWS;
    return action == SECCOMP_RET_ERRNO && result.bits & SECCOMP_RET_DATA ? VERDICT_REFUSES : VERDICT_HARMS;
}

static void conclude(struct run *run, enum verdict verdict)
{
    run->worst = MAX(run->worst, verdict);
}

/* Has the path go on after skipping so many instructions. If it ends there, it takes no room. */
static void go_on(struct run *run, struct path path, uint32_t skipped)
{
    if (skipped >= run->filter->len - path.position) {
        conclude(run, VERDICT_HARMS);
        return;
    }
    path.position += skipped;
    struct sock_filter step = run->filter->filter[path.position];
    struct path *same = run->paths, *end = run->paths + run->path_count;
    while (same < end && same->position != path.position)
        same++;
    if (step.code == (BPF_RET | BPF_K) || step.code == (BPF_RET | BPF_A))
        conclude(run, verdict_of(BPF_RVAL(step.code) == BPF_A ? get(&path, CELL_A) : KNOWN(step.k)));
    else if (same < end)
        merge(same, &path);
    else if (run->path_count < MAX_PATHS)
        run->paths[run->path_count++] = path;
    else
        conclude(run, VERDICT_HARMS);
}

static struct path take_hindmost(struct run *run)
{
    struct path *hindmost = run->paths;
    for (size_t i = 1; i < run->path_count; i++)
        if (run->paths[i].position < hindmost->position)
            hindmost = &run->paths[i];
    struct path path = *hindmost;
    *hindmost = run->paths[--run->path_count];
    return path;
}

static struct value load(const struct run *run, const struct path *path, struct sock_filter step)
{
    switch (BPF_MODE(step.code)) {
    case BPF_IMM:
        return KNOWN(step.k);
    case BPF_LEN:
        return KNOWN(sizeof(struct seccomp_data));
    case BPF_MEM:
        return get(path, step.k % BPF_MEMWORDS);
    default:
        return step.k == offsetof(struct seccomp_data, nr)     ? KNOWN(run->call)
               : step.k == offsetof(struct seccomp_data, arch) ? KNOWN(OUR_ARCHITECTURE)
                                                               : UNKNOWN;
    }
}

static struct value calculate(uint16_t operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return KNOWN(a + b);
    case BPF_SUB:
        return KNOWN(a - b);
    case BPF_MUL:
        return KNOWN(a * b);
    case BPF_DIV:
        return b ? KNOWN(a / b) : UNKNOWN;
    case BPF_OR:
        return KNOWN(a | b);
    case BPF_AND:
        return KNOWN(a & b);
    case BPF_XOR:
        return KNOWN(a ^ b);
    case BPF_LSH:
        return b < 32 ? KNOWN(a << b) : UNKNOWN;
    case BPF_RSH:
        return b < 32 ? KNOWN(a >> b) : UNKNOWN;
    case BPF_NEG:
        return KNOWN(-a);
    default:
        return UNKNOWN;
    }
}

static bool holds(uint16_t test, uint32_t a, uint32_t b)
{
    return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : (a & b) != 0;
}

static void branch(struct run *run, const struct path *path, struct sock_filter step, struct value operand)
{
    struct value a = get(path, CELL_A);
    bool is_known = a.is_known && operand.is_known, is_true = holds(BPF_OP(step.code), a.bits, operand.bits);
    if (!is_known || is_true)
        go_on(run, *path, step.jt);
    if (!is_known || !is_true)
        go_on(run, *path, step.jf);
}

static void advance(struct run *run, struct path path)
{
    struct sock_filter step = run->filter->filter[path.position++];
    struct value a = get(&path, CELL_A), x = get(&path, CELL_X);
    struct value operand = BPF_SRC(step.code) == BPF_X ? x : KNOWN(step.k);
    uint16_t class = BPF_CLASS(step.code), operation = BPF_OP(step.code);
    switch (class) {
    case BPF_LD:
    case BPF_LDX:
        set(&path, class == BPF_LD ? CELL_A : CELL_X, load(run, &path, step));
        break;
    case BPF_ST:
    case BPF_STX:
        set(&path, step.k % BPF_MEMWORDS, class == BPF_ST ? a : x);
        break;
    case BPF_MISC:
        set(&path, BPF_MISCOP(step.code) == BPF_TAX ? CELL_X : CELL_A,
            BPF_MISCOP(step.code) == BPF_TAX ? a : x);
        break;
    case BPF_ALU:
        /* A division by zero ends the filter with a result of 0, which kills. */
        if (operation == BPF_DIV && !(operand.is_known && operand.bits))
            conclude(run, VERDICT_HARMS);
        set(&path, CELL_A,
            a.is_known && operand.is_known ? calculate(operation, a.bits, operand.bits) : UNKNOWN);
        break;
    case BPF_JMP:
        if (operation == BPF_JA)
            go_on(run, path, step.k);
        else
            branch(run, &path, step, operand);
        return;
    default:
        conclude(run, VERDICT_HARMS);
    }
    go_on(run, path, 0);
}

enum verdict filter_judge(const struct sock_fprog *filter, uint32_t call)
{
    struct run run = {.filter = filter, .call = call};
    go_on(&run, (struct path){.known = 1U << CELL_A | 1U << CELL_X}, 0);
    while (run.path_count > 0 && run.worst != VERDICT_HARMS)
        advance(&run, take_hindmost(&run));
    return run.worst;
}
