#include "outside/attach/tracee.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"

/* Without this option, a stop at a system call turns into a fatal SIGTRAP if the tracer ends. */
bool tracee_seize(struct tracee *tracee, pid_t tid)
{
    *tracee = (struct tracee){.tid = tid};
    return ptrace(PTRACE_SEIZE, tid, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0 && tracee_interrupt(tracee);
}

bool tracee_interrupt(const struct tracee *tracee)
{
    return ptrace(PTRACE_INTERRUPT, tracee->tid, 0L, 0L) == 0;
}

static enum stop classify(struct tracee *tracee, const siginfo_t *event)
{
    int signal = event->si_status & 0xff;
    if (event->si_code != CLD_TRAPPED && event->si_code != CLD_STOPPED)
        return STOP_GONE;
    if (event->si_status >> 8 == PTRACE_EVENT_STOP)
        return signal == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
    if (signal == (SIGTRAP | 0x80))
        return STOP_CALL;
    tracee->signal = signal;
    return STOP_SIGNAL;
}

/* WNOWAIT leaves a signal with the thread, which then takes it even if the tracer is killed. */
enum stop tracee_wait(struct tracee *tracee, uint64_t deadline_ns)
{
    sigset_t changes;
    sigemptyset(&changes);
    sigaddset(&changes, SIGCHLD);
    tracee->signal = 0;
    for (;;) {
        siginfo_t event = {0};
        if (waitid(P_PID, (id_t)tracee->tid, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return STOP_GONE;
        if (event.si_pid)
            return classify(tracee, &event);
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= deadline_ns)
            return STOP_LATE;
        struct timespec rest = clock_timespec(deadline_ns - now_ns);
        sigtimedwait(&changes, NULL, &rest);
    }
}

enum stop tracee_step(struct tracee *tracee, uint64_t deadline_ns)
{
    if (clock_now_ns() >= deadline_ns)
        return STOP_LATE;
    return ptrace(PTRACE_SYSCALL, tracee->tid, 0L, (long)tracee->signal) == 0
               ? tracee_wait(tracee, deadline_ns)
               : STOP_GONE;
}

/* A thread that has exited is the tracer's to reap, and an exec in its process waits for that. */
void tracee_release(struct tracee *tracee)
{
    if (ptrace(PTRACE_DETACH, tracee->tid, 0L, (long)tracee->signal) != 0)
        waitpid(tracee->tid, NULL, WNOHANG | __WALL);
}

size_t tracee_get(const struct tracee *tracee, int set, void *to, size_t bytes)
{
    struct iovec buffer = {to, bytes};
    return ptrace(PTRACE_GETREGSET, tracee->tid, (long)set, &buffer) == 0 ? buffer.iov_len : 0;
}

bool tracee_set(const struct tracee *tracee, int set, const void *from, size_t bytes)
{
    struct iovec buffer = {(void *)from, bytes};
    return ptrace(PTRACE_SETREGSET, tracee->tid, (long)set, &buffer) == 0;
}

bool tracee_write_code(const struct tracee *tracee, uintptr_t address, const void *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)from + at, sizeof word);
        if (ptrace(PTRACE_POKETEXT, tracee->tid, address + at, word) != 0)
            return false;
    }
    return true;
}

bool tracee_write(const struct tracee *tracee, uintptr_t address, const void *from, size_t bytes)
{
    struct iovec local = {(void *)from, bytes}, remote = {(void *)address, bytes};
    return process_vm_writev(tracee->tid, &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}
