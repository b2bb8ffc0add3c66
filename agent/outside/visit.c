#include "outside/visit.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "observe/threads.h"
#include "outside/attach/inject.h"
#include "outside/closer.h"
#include "record/lease.h"
#include "sources/cpu/timer_signal.h"

#define LIBRARY_FILE "libemberline-attached.so"
/* Both the shared and the static agent export it. Two recorders in a process would compete for one signal. */
#define AGENT_SYMBOL "ember_heap_begin_"
#define BUSY_TRIES 5

_Static_assert(sizeof(struct lease_request) <= INJECT_ARGUMENT_BYTES, "the injector can pass it");

/* All that agent/attached makes. A test holds this against a trace. */
static const int recorders_calls[] = {
    SYS_clock_getres, SYS_clock_gettime, SYS_close,       SYS_fcntl,      SYS_fstat,
    SYS_ftruncate,    SYS_futex,         SYS_getpid,      SYS_gettid,     SYS_madvise,
    SYS_memfd_create, SYS_mmap,          SYS_newfstatat,  SYS_mprotect,   SYS_mremap,
    SYS_munmap,       SYS_openat,        SYS_prctl,       SYS_prlimit64,  SYS_process_vm_readv,
    SYS_rt_sigaction, SYS_sendmsg,       SYS_sigaltstack, SYS_socketpair, SYS_timer_create,
    SYS_timer_delete, SYS_timer_settime, SYS_readlinkat,
};

/* It is installed beside this program. */
bool visitor_open(struct visitor *visitor, struct family *family)
{
    char path[PATH_MAX + sizeof LIBRARY_FILE] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
    if (slash)
        memcpy(slash + 1, LIBRARY_FILE, sizeof LIBRARY_FILE);
    *visitor = (struct visitor){.family = family, .library = open(path, O_RDONLY | O_CLOEXEC)};
    return visitor->library >= 0;
}

/* The library's name has its version, since a process keeps whichever it was given. */
static void call(struct visitor *visitor, pid_t pid, const struct lease_request *request,
                 uint64_t patience_ns, struct outcome *out)
{
    char name[INJECT_NAME_BYTES / 2];
    snprintf(name, sizeof name, "recorder-%s-%x.so", EMBERLINE_VERSION, GREETING_LAYOUT);
    struct injection injection = {
        .pid = pid,
        .library = visitor->library,
        .name = name,
        .function = LEASE_FUNCTION,
        .arguments = request,
        .argument_bytes = sizeof *request,
        .calls = recorders_calls,
        .call_count = ARRAY_LEN(recorders_calls),
        .timer_signal = TIMER_SIGNAL,
        .unwanted_symbol = AGENT_SYMBOL,
        .patience_ns = patience_ns,
    };
    for (unsigned tries = 1;; tries++) {
        inject(&injection, out);
        visitor->longest_pause_ns = MAX(visitor->longest_pause_ns, out->pause_ns);
        if (out->status != INJECT_DONE || tries == BUSY_TRIES || out->socket >= 0 ||
            (out->result != LEASE_BUSY && out->result != LEASE_NEEDS_FIRST_THREAD))
            return;
        injection.needs_first_thread |= out->result == LEASE_NEEDS_FIRST_THREAD;
    }
}

/* Those that have used the most CPU time are the likeliest to use more. */
static void choose_threads(const struct process *process, pid_t tids[LEASE_MOST_THREADS])
{
    const struct thread *chosen[LEASE_MOST_THREADS + 1] = {0};
    THREADS_EACH(thread, process)
    {
        size_t at = LEASE_MOST_THREADS;
        for (; at > 0 && (!chosen[at - 1] || chosen[at - 1]->clock.cpu_ns < thread->clock.cpu_ns); at--)
            chosen[at] = chosen[at - 1];
        chosen[at] = thread;
    }
    for (size_t i = 0, count = 0; i < LEASE_MOST_THREADS && chosen[i]; i++)
        if ((tids[count] = tasks_own_tid(&process->tasks, chosen[i]->tid)))
            count++;
}

/* The socket is whatever the host has made it, so nothing that comes on it may speak for another process. */
static void welcome(void *context, struct arrival *arrival)
{
    struct member *member = context;
    struct view view;
    if (arrival->greeting.kind == GREETING_ATTACHED && view_init_file(&view, arrival->memory))
        member_meet_visitor(member, arrival, &view);
}

static void explain(long answer, struct outcome *out)
{
    if (answer == LEASE_BUSY || answer == LEASE_NEEDS_FIRST_THREAD)
        outcome_fail(out, INJECT_LATER, "its recorder from an earlier visit stayed busy");
    else if (answer == LEASE_OTHER_VERSION)
        outcome_fail(out, INJECT_UNSUITABLE, "its recorder, " LIBRARY_FILE ", is of another version");
    else
        outcome_fail(out, INJECT_UNSUITABLE,
                     "it cannot share memory with us: it may be short of descriptors or address space");
}

bool visit_to_record(struct visitor *visitor, struct member *member, uint64_t patience_ns,
                     struct outcome *out)
{
    struct process *process = member->report->process;
    struct lease_request request = {.kind = LEASE_BEGIN,
                                    .layout = GREETING_LAYOUT,
                                    .period_ns = process->settings->period_ns,
                                    .memory_bytes = settings_recording_bytes(process->settings),
                                    .may_plan = settings_may_plan(process->settings),
                                    .budget_permyriad = process->settings->budget_permyriad};
    choose_threads(process, request.tids);
    call(visitor, member->pid, &request, patience_ns, out);
    member->filters = (struct filter_watch){.limit = out->filter_count + 1};
    listener_receive(&(struct listener){.secret = LEASE_SECRET, .on_arrival = welcome, .context = member},
                     out->socket);
    closer_take(out->socket);
    closer_flush();
    if (!process->view.shared && out->status == INJECT_DONE)
        explain(out->result, out);
    return process->view.shared;
}

bool visit_to_ask(struct visitor *visitor, pid_t pid, enum lease_step step, uint64_t patience_ns)
{
    struct outcome outcome;
    call(visitor, pid, &(struct lease_request){.kind = step, .layout = GREETING_LAYOUT}, patience_ns,
         &outcome);
    closer_take(outcome.socket);
    return outcome.status == INJECT_DONE && outcome.result == LEASE_GRANTED;
}
