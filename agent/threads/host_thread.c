#include "threads/host_thread.h"

#include "threads/signal_stack.h"

struct host_thread *host_thread_create(void)
{
    return memory_budget_alloc(&private_pool, PRIORITY_THREAD, sizeof(struct host_thread), 0);
}

void host_thread_destroy(struct host_thread *thread)
{
    if (!thread)
        return;
    recorder_destroy(thread->recorder);
    recorder_destroy(thread->released);
    sampler_deinit(&thread->sampler);
    signal_stack_free(thread);
    memory_budget_free(&private_pool, thread, sizeof *thread);
}

size_t host_thread_inherited_bytes(const struct host_thread *thread)
{
    return sizeof *thread + sampler_charged_bytes(&thread->sampler) +
           (thread->released ? sizeof *thread->released + thread->released->stack.size_bytes : 0) +
           (thread->calls.stack.root
                ? thread->calls.stack.size_bytes + thread->calls.stack.own_calls.size_bytes
                : 0);
}
