/* This runs in the host, from a copy. CMakeLists.txt keeps the compiler from calling helpers or making
 * tables, and a test checks that it has not. */
#include "outside/attach/stub.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "outside/attach/stub_machine.h"

#define STACK_BYTES (256 * KIB)
#define LOADER_WAIT_NS 2000000
#define SIGNAL_SET_BYTES sizeof(uint64_t)

/* The holder of the loader's lock may be running a constructor that waits for this very thread, so the wait
 * is short. A wait that a stop interrupted would replace the deadline of the host's own, so there it is none
 * at all. */
static ALWAYS_INLINE bool take_loader(const struct stub_block *block)
{
    const struct stub_imports *host = &block->imports;
    struct timespec deadline;
    deadline.tv_sec = -1;
    deadline.tv_nsec = 0;
    if (block->restart != RESTART_FROM_BLOCK)
        stub_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&deadline, 0, 0);
    if ((deadline.tv_nsec += LOADER_WAIT_NS) >= (long)SECOND_NS) {
        deadline.tv_nsec -= (long)SECOND_NS;
        deadline.tv_sec++;
    }
    if (host->lock_until(host->loader_locks, CLOCK_MONOTONIC, &deadline) != 0)
        return false;
    /* They are recursive, and this thread may be one that holds them. */
    const volatile pthread_mutex_t *locks = host->loader_locks;
    if (locks[0].__data.__count == 1 && !locks[1].__data.__lock && !locks[2].__data.__lock)
        return true;
    host->unlock(host->loader_locks);
    return false;
}

/* The second call of dlerror frees the message. */
static ALWAYS_INLINE void take_error(struct stub_block *block)
{
    const volatile char *error = block->imports.dlerror();
    for (size_t i = 0; error && error[i] && i < sizeof block->report.error - 1; i++)
        block->report.error[i] = error[i];
    block->imports.dlerror();
}

static ALWAYS_INLINE enum stub_end load_and_call(struct stub_block *block)
{
    const struct stub_imports *host = &block->imports;
    if (!take_loader(block))
        return STUB_LOADER_BUSY;
    void *library = host->dlopen(block->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    injected_function *function = library ? (injected_function *)host->dlsym(library, block->function) : NULL;
    stub_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&block->timer_signals, 0, SIGNAL_SET_BYTES);
    if (function)
        block->report.result = function(block->arguments);
    else
        take_error(block);
    host->unlock(host->loader_locks);
    return function ? STUB_CALLED : STUB_NOT_LOADED;
}

/* dlopen would free a message that the host has yet to ask dlerror for, or is still using. */
IN_STUB void stub_work(struct stub_block *block)
{
    int *error = block->imports.errno_location(), kept_error = *error;
    void **message = (void **)((char *)error + block->imports.errno_to_dlerror), *kept_message = *message;
    *message = NULL;
    block->report.end = load_and_call(block);
    *message = kept_message;
    *error = kept_error;
}

/* Whether one of these signals would have ended the thread's system call, had it come during the call. */
static ALWAYS_INLINE bool would_end_call(uint64_t signals, enum restart restart)
{
    for (int signal = 1; signals; signal++, signals >>= 1) {
        struct {
            uintptr_t handler, flags, restorer, mask;
        } action;
        action.handler = action.flags = 0;
        if (signals & 1)
            stub_call(SYS_rt_sigaction, signal, 0, (long)&action, SIGNAL_SET_BYTES);
        if (action.handler > (uintptr_t)SIG_IGN &&
            (restart != RESTART_IF_ASKED || !(action.flags & SA_RESTART)))
            return true;
    }
    return false;
}

/* glibc sends the same signal with tgkill, and waits for its handler to run. */
static ALWAYS_INLINE void drop_timer_signal(const struct stub_block *block)
{
    siginfo_t info;
    struct timespec at_once;
    at_once.tv_sec = at_once.tv_nsec = 0;
    info.si_code = SI_TIMER;
    long signal = stub_call(SYS_rt_sigtimedwait, (long)&block->timer_signals, (long)&info, (long)&at_once,
                            SIGNAL_SET_BYTES);
    if (info.si_code != SI_TIMER)
        stub_call(SYS_tkill, stub_call(SYS_gettid, 0, 0, 0, 0), signal, 0, 0);
}

/* Returns those that the thread will take as it goes back. */
static ALWAYS_INLINE uint64_t take_stock_of_signals(struct stub_block *block)
{
    stub_call(SYS_rt_sigpending, (long)&block->pending_signals, SIGNAL_SET_BYTES, 0, 0);
    if (block->pending_signals & block->timer_signals) {
        drop_timer_signal(block);
        stub_call(SYS_rt_sigpending, (long)&block->pending_signals, SIGNAL_SET_BYTES, 0, 0);
    }
    return block->pending_signals & ~block->frame.context.uc_sigmask.__val[0];
}

IN_STUB void stub_main(struct stub_block *block)
{
    stub_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&block->held_signals, 0, SIGNAL_SET_BYTES);
    long stack = stub_call(SYS_mmap, 0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    if (stack > 0) {
        stub_work_on(block, (uintptr_t)stack + STACK_BYTES);
        stub_call(SYS_munmap, stack, STACK_BYTES, 0, 0);
    }

    ucontext_t *context = &block->frame.context;
    uint64_t signals = take_stock_of_signals(block);
    if (block->restart != RESTART_NONE && would_end_call(signals, block->restart)) {
        stub_fail_call(context, EINTR);
    } else if (block->restart == RESTART_FROM_BLOCK) {
        /* rt_sigreturn would make the kernel forget the deadline. */
        stub_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&context->uc_sigmask, 0, SIGNAL_SET_BYTES);
        stub_sleep_on(&context->uc_mcontext);
    }
    stub_return(&block->frame);
}
