#include "outside/attach/loan.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "outside/attach/confinement.h"
#include "outside/attach/refusal.h"
#include "outside/attach/safe_point.h"

#define LONGEST_LOAN_NS (2 * SECOND_NS)
#define LONGEST_WAIT_FOR_LOCK_NS (200 * MILLISECOND_NS)
#define STUB_STACK_BYTES 768 /* below the parcel, until the stub has a stack of its own */
#define LARGEST_STUB_BYTES (4 * KIB)

/* The kernel kills a thread that causes one of these while it is blocked, and a host may handle them. */
#define FAULTS                                                                                               \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |                    \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct loan {
    struct survey *survey;
    const struct errand *errand;
    struct outcome *out;
    struct tracee tracee;
    uint64_t deadline_ns;
    uint64_t own_mask;   /* of signals, as the thread had it */
    uintptr_t block;     /* in the host */
    bool awaits_library; /* from the call that it is in */
};

static enum loan_end end_with(struct loan *loan, enum inject_status status, const char *reason)
{
    outcome_fail(loan->out, status, "%s", reason);
    return LOAN_OVER;
}

/* For a stop that was not the one that we waited for. */
static enum loan_end end_at(struct loan *loan, enum stop stop)
{
    if (stop == STOP_GROUP)
        return end_with(loan, INJECT_LATER, "it is stopped");
    if (stop == STOP_LATE)
        return end_with(loan, INJECT_LATER,
                        "it does not run: it may be frozen, or waiting for a disk or a lock");
    return LOAN_MISSED;
}

static bool install_stub(const struct loan *loan)
{
    uint8_t ours[LARGEST_STUB_BYTES] = {0}, theirs[LARGEST_STUB_BYTES];
    size_t bytes = roundup(stub_bytes(), sizeof(long));
    memcpy(ours, __start_emberline_stub, stub_bytes());
    return target_read(loan->survey->target, loan->survey->stub, theirs, bytes) &&
           (memcmp(ours, theirs, bytes) == 0 ||
            tracee_write_code(&loan->tracee, loan->survey->stub, ours, bytes));
}

static bool fill_block(struct loan *loan, const struct context *context, struct stub_block *block)
{
    const struct injection *injection = loan->errand->injection;
    block->imports = loan->survey->imports;
    memcpy(block->path, loan->errand->path, sizeof block->path);
    strncpy(block->function, injection->function, sizeof block->function - 1);
    memcpy(block->arguments, injection->arguments, injection->argument_bytes);
    block->restart = context->restart;
    block->timer_signals = injection->timer_signal ? SIGNAL_BIT(injection->timer_signal) : 0;

    /* These flags are not valid together, so rt_sigreturn leaves the alternate stack as it is. */
    ucontext_t *frame = &block->frame.context;
    frame->uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;

    /* In a call such as ppoll, this is the mask that the thread has outside it. */
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, loan->tracee.tid, sizeof mask, &mask) != 0)
        return false;
    memcpy(&frame->uc_sigmask, &mask, sizeof mask);
    loan->own_mask = mask;

    /* A thread in setuid holds a lock that loading needs, until every other has handled glibc's signal. */
    block->held_signals = mask | ~(FAULTS | (loan->survey->has_library ? 0 : SIGNAL_BIT(SIGNAL_FOR_SETUID)));
    return true;
}

/* Until the diversion nothing that the thread uses has changed, and after it the thread needs us no more. The
 * stub blocks signals too, in case we end between the last two steps. */
static bool start_stub(struct loan *loan, const struct context *context, struct parcel *parcel, size_t bytes)
{
    uintptr_t top = context->registers.values[REGISTER_SP] - CONTEXT_RED_ZONE_BYTES;
    uintptr_t entry = loan->survey->stub + ((uintptr_t)stub_main - (uintptr_t)__start_emberline_stub);
    loan->block = (top - bytes) & ~(uintptr_t)(STUB_ALIGNMENT - 1);
    context_place(parcel, loan->block);
    return fill_block(loan, context, &parcel->block) && install_stub(loan) &&
           tracee_write(&loan->tracee, loan->block, parcel, bytes) &&
           context_divert(&loan->tracee, context, entry, loan->block) &&
           ptrace(PTRACE_SETSIGMASK, loan->tracee.tid, sizeof(uint64_t), &parcel->block.held_signals) == 0;
}

static bool write_at(int file, const uint8_t *bytes, size_t start, size_t end)
{
    return pwrite(file, bytes + start, end - start, (off_t)start) == (ssize_t)(end - start);
}

/* The magic number goes last, so the loader refuses a copy that is not whole. */
static void fill_library(const struct loan *loan, int descriptor)
{
    const struct errand *errand = loan->errand;
    int file = target_open_memfd(loan->survey->target, loan->tracee.tid, descriptor);
    if (file < 0)
        return;
    struct stat before;
    if (fstat(file, &before) == 0 && before.st_size == 0 &&
        write_at(file, errand->library, SELFMAG, errand->library_bytes))
        write_at(file, errand->library, 0, SELFMAG);
    close(file);
}

static enum loan_end read_report(struct loan *loan)
{
    struct stub_report report;
    if (!target_read(loan->survey->target, loan->block + offsetof(struct stub_block, report), &report,
                     sizeof report))
        return LOAN_MISSED;
    switch (report.end) {
    case STUB_CALLED:
        loan->out->status = INJECT_DONE;
        loan->out->result = report.result;
        return LOAN_OVER;
    case STUB_LOADER_BUSY:
        return LOAN_LOADER_BUSY;
    case STUB_NO_MEMORY:
        return end_with(loan, INJECT_UNSUITABLE, "it cannot map any more memory");
    default:
        /* The text is the host's, and is bound for a terminal. */
        report.error[sizeof report.error - 1] = '\0';
        for (char *letter = report.error; *letter; letter++)
            if (*letter < ' ' || *letter > '~')
                *letter = '?';
        outcome_fail(loan->out, INJECT_UNSUITABLE, "its loader says: %s", report.error);
        return LOAN_OVER;
    }
}

static void take_socket(struct loan *loan, uintptr_t pair_address)
{
    int pair[2];
    if (loan->out->socket < 0 && target_read(loan->survey->target, pair_address, pair, sizeof pair))
        loan->out->socket = target_share_descriptor(loan->survey->target, loan->tracee.tid, pair[1]);
}

/* The host may see no file that we could name. So when its loader opens the library's path, the call is
 * turned into memfd_create, and we fill the new file. The loader closes it, as it would any other. */
static void enter_call(struct loan *loan, const struct call *call)
{
    bool opens_library = call->number == SYS_openat &&
                         target_has_text(loan->survey->target, call->arguments[1], loan->errand->path);
    loan->awaits_library = opens_library && context_replace_call(&loan->tracee, SYS_memfd_create,
                                                                 call->arguments[1], MFD_CLOEXEC);
}

static void leave_call(struct loan *loan, const struct call *call, long result)
{
    if (loan->awaits_library && result >= 0)
        fill_library(loan, (int)result);
    else if (call->number == SYS_socketpair && result == 0)
        take_socket(loan, call->arguments[3]);
}

static bool is_end_of_work(const struct loan *loan, const struct call *call)
{
    return call->number == SYS_rt_sigpending &&
           call->arguments[0] == loan->block + offsetof(struct stub_block, pending_signals);
}

/* The lock's holder may be waiting for this thread to handle a signal, as when a garbage collector stops the
 * world. */
static enum stop wait_for_lock(struct loan *loan)
{
    enum stop stop =
        tracee_step(&loan->tracee, MIN(loan->deadline_ns, clock_now_ns() + LONGEST_WAIT_FOR_LOCK_NS));
    if (stop != STOP_LATE || !tracee_interrupt(&loan->tracee))
        return stop;
    stop = tracee_wait(&loan->tracee, loan->deadline_ns);
    ptrace(PTRACE_SETSIGMASK, loan->tracee.tid, sizeof loan->own_mask, &loan->own_mask);
    return stop;
}

static enum loan_end follow_stub(struct loan *loan)
{
    for (struct call call = {CALL_NONE, {0}}; !is_end_of_work(loan, &call);) {
        enum stop stop =
            wait_is_for_lock(&call) ? wait_for_lock(loan) : tracee_step(&loan->tracee, loan->deadline_ns);
        if (stop == STOP_SIGNAL || stop == STOP_INTERRUPT)
            continue;
        if (stop != STOP_CALL)
            return end_at(loan, stop);
        struct __ptrace_syscall_info info;
        if (ptrace(PTRACE_GET_SYSCALL_INFO, loan->tracee.tid, sizeof info, &info) <= 0)
            return errno == ESRCH ? LOAN_MISSED
                                  : end_with(loan, INJECT_UNSUITABLE, "it runs on a kernel older than 5.3");
        if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
            leave_call(loan, &call, info.exit.rval);
            call.number = CALL_NONE;
        } else {
            call.number = (long)info.entry.nr;
            memcpy(call.arguments, info.entry.args, sizeof call.arguments);
            enter_call(loan, &call);
        }
    }
    return read_report(loan);
}

static enum loan_end borrow(struct loan *loan, const struct context *context, const struct sleep *seen)
{
    struct parcel parcel = {0};
    size_t bytes = context_save(&loan->tracee, context, &parcel);
    size_t stack_bytes = CONTEXT_RED_ZONE_BYTES + bytes + STUB_ALIGNMENT + STUB_STACK_BYTES;
    if (!bytes || !safe_point_is_here(loan->survey, &loan->tracee, context, stack_bytes))
        return seen && seen->sp == context->registers.values[REGISTER_SP] ? LOAN_UNSAFE_SLEEP : LOAN_MISSED;

    /* Finding its status also shows that the id is still that of a thread of this process. */
    struct status status;
    if (!target_status(loan->survey->target, loan->tracee.tid, &status) || !survey_is_current(loan->survey))
        return LOAN_MISSED;
    if (context_has_shadow_stack(&loan->tracee))
        return end_with(loan, INJECT_UNSUITABLE, "it runs with a shadow stack");
    if (!confinement_permits(&loan->tracee, &status, loan->errand->injection, loan->out))
        return LOAN_OVER;
    return start_stub(loan, context, &parcel, bytes) ? follow_stub(loan) : LOAN_MISSED;
}

static enum loan_end stop_and_borrow(struct loan *loan, const struct sleep *seen)
{
    struct context context;
    enum stop stop = tracee_wait(&loan->tracee, loan->deadline_ns);
    bool is_known = context_read(loan->survey->target, &loan->tracee, seen, &context);
    if (stop != STOP_INTERRUPT)
        return end_at(loan, stop);
    return is_known ? borrow(loan, &context, seen) : LOAN_MISSED;
}

/* A thread that is exiting cannot be traced either. */
static enum loan_end explain_refusal(const struct target *target, pid_t tid, struct outcome *out)
{
    char maps[2];
    if (errno != EPERM || target_read_file(target, tid, "maps", maps, sizeof maps) == 0 || errno == ENOENT ||
        errno == ESRCH)
        return LOAN_MISSED;
    refusal_explain(target, tid, out);
    return out->status == INJECT_GONE ? LOAN_MISSED : LOAN_OVER;
}

enum loan_end loan_try(struct survey *survey, const struct errand *errand, pid_t tid,
                       const struct sleep *seen, struct outcome *out)
{
    uint64_t start_ns = clock_now_ns();
    struct loan loan = {
        .survey = survey, .errand = errand, .out = out, .deadline_ns = start_ns + LONGEST_LOAN_NS};
    if (!tracee_seize(&loan.tracee, tid))
        return explain_refusal(survey->target, tid, out);
    survey->target->witness = tid;
    enum loan_end end = stop_and_borrow(&loan, seen);
    tracee_release(&loan.tracee);
    uint64_t pause_ns = clock_now_ns() - start_ns;
    out->pause_ns = MAX(out->pause_ns, pause_ns);
    return end;
}
