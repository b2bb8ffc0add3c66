#include "outside/attach/inject.h"

#include <assert.h>
#include <elf.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "outside/attach/search.h"

#define TRACER_STACK_BYTES (2 * MIB)
#define HIGHEST_PRIORITY (-20)

struct job {
    struct target target;
    struct errand errand;
    struct outcome *out;
};

/* The host's thread waits for us at every stop. So no signal for the caller's group may reach us, and we run
 * ahead of others where that is allowed. */
static int trace(void *context)
{
    struct job *job = context;
    setpgid(0, 0);
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    signal(SIGCHLD, SIG_DFL);
    search_and_borrow(&job->target, &job->errand, job->out);
    return 0;
}

/* The tracer shares our memory and descriptors, and this thread sleeps until it ends. */
static void run_tracer(struct job *job)
{
    outcome_fail(job->out, INJECT_LATER, "its tracer could not run to its end");
    char *stack = mmap(NULL, TRACER_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED)
        return;
    sigset_t all, kept;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &kept);
    pid_t tracer = clone(trace, stack + TRACER_STACK_BYTES, CLONE_VM | CLONE_FILES | CLONE_VFORK, job);
    if (tracer > 0)
        waitpid(tracer, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &kept, NULL);
    munmap(stack, TRACER_STACK_BYTES);
}

/* The loader needs no more than the segments. Debug information would only take the host's memory. */
static size_t loaded_bytes(int file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    size_t end = 0;
    bool has_header = pread(file, &header, sizeof header, 0) == sizeof header;
    for (size_t i = 0; has_header && i < header.e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) ==
            sizeof segment)
            end = MAX(end, segment.p_offset + segment.p_filesz);
    return end;
}

static bool map_library(int file, struct errand *errand)
{
    errand->library_bytes = loaded_bytes(file);
    errand->library = mmap(NULL, errand->library_bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    return errand->library != MAP_FAILED;
}

void inject(const struct injection *injection, struct outcome *out)
{
    struct job job = {.errand.injection = injection, .out = out};
    int length = snprintf(job.errand.path, sizeof job.errand.path, "/proc/emberline/%s", injection->name);
    assert(length < INJECT_NAME_BYTES && strlen(injection->function) < INJECT_NAME_BYTES &&
           injection->argument_bytes <= INJECT_ARGUMENT_BYTES);
    (void)length;

    *out = (struct outcome){.socket = -1};
    if (!target_open(&job.target, injection->pid)) {
        outcome_fail(out, INJECT_GONE, "it does not exist");
        return;
    }
    if (map_library(injection->library, &job.errand)) {
        run_tracer(&job);
        munmap((void *)job.errand.library, job.errand.library_bytes);
    } else {
        outcome_fail(out, INJECT_UNSUITABLE, "its library, %s, cannot be read", injection->name);
    }
    target_close(&job.target);
}
