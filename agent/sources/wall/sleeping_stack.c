#include "sources/wall/sleeping_stack.h"

#include <stdlib.h>

#include "base/clock.h"

enum {
    TRIES = 3
};

struct wall {
    struct walker walker;
    uint8_t stack_window[4 * KIB];
    struct machine_frame frames[SAMPLE_MAX_DEPTH];
    _Alignas(struct sample) uint8_t sample[];
};

struct wall *wall_create(void)
{
    return malloc(sizeof(struct wall) + sample_bytes_for(SAMPLE_MAX_ANCHORS, SAMPLE_MAX_DEPTH));
}

static void write_sample(struct wall *wall, const struct host_thread *thread, enum task_state state)
{
    const struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    struct sample *sample = (struct sample *)wall->sample;
    struct trace none = {0}, trace = {.frames = wall->frames, .capacity = SAMPLE_MAX_DEPTH};
    enum walk_end end = WALK_LOST;
    if (state == TASK_ASLEEP) {
        wall->walker.stack = (struct memory_reader){
            .window = wall->stack_window, .window_bytes = sizeof wall->stack_window, .is_shared = true};
        end = sample_walk(&wall->walker, recorder, &none, &trace);
    }
    sample_write(sample, recorder, &none, &trace, end);
    sample->is_blocked = state == TASK_HIDDEN;
    sample->labels = LOAD_RELAXED(thread->labels);
}

enum wall_state wall_look(struct wall *wall, const struct tasks *tasks, const struct host_thread *thread,
                          uint64_t *cpu_ns, const struct sample **sample)
{
    *sample = (const struct sample *)wall->sample;
    for (unsigned tries = 0; tries < TRIES; tries++) {
        enum task_state state = tasks_read_state(tasks, thread->tid, &wall->walker.start);
        if (state == TASK_RUNNING)
            return tries ? WALL_UNKNOWN : WALL_RUNNING;
        write_sample(wall, thread, state);

        /* A thread whose clock has not moved has not run, and so has not changed its stack. */
        uint64_t before_ns = *cpu_ns;
        *cpu_ns = clock_thread_cpu_ns(thread->tid);
        if (*cpu_ns == before_ns)
            return WALL_ASLEEP;
        if (state == TASK_HIDDEN)
            return WALL_RUNNING;
    }
    return WALL_UNKNOWN;
}
