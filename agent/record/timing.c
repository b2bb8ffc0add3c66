#include "record/timing.h"

#include <dlfcn.h>

#include "record/hooks.h"

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"
#else
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

int (*timing_clock)(clockid_t clock, struct timespec *time) = clock_gettime;

static int ask_kernel(clockid_t clock, struct timespec *time)
{
    return (int)KERNEL(clock_gettime, clock, time);
}

void timing_use_vdso(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD),
         *clock = vdso ? dlsym(vdso, VDSO_CLOCK) : NULL;
    timing_clock = clock ? clock : (void *)ask_kernel;
}

uint8_t timing_draw_next(struct recorder *recorder, struct node *node)
{
    uint8_t shift = node->timing_shift;
    node->timing_shift = (uint8_t)latency_choose_shift(&node->latency);
    node_set_countdown(node, latency_draw_countdown(node->timing_shift, &recorder->random));
    return shift;
}

/* Nothing is timed above an interrupted hook, which may be in the middle of a histogram. */
void timing_start(struct recorder *recorder, struct frame *frame)
{
    frame->timing_shift = timing_draw_next(recorder, LOAD_RELAXED(frame->node));
    if (stack_has_interrupted_hook(&recorder->stack))
        return;
    if (!timing_is_possible())
        return shared_count_loss(LOST_TIMINGS, 1);
    frame->flags |= FRAME_TIMED;
    frame->start_ns = timing_now_ns();
}

HOOK_PART void timing_enter(struct recorder *recorder, struct frame *frame)
{
    frame->site = frame_site(frame);
    frame->flags = 0;
    frame->fast_id = 0;
    timing_start(recorder, frame);
    STORE_RELEASE(recorder->stack.top, frame);
    hook_end(recorder);
}

HOOK_PART bool timing_exit_quickly(struct recorder *recorder, struct frame *top)
{
    if (frame_flags(top) != FRAME_TIMED || !latency_add(&LOAD_RELAXED(top->node)->latency, NULL,
                                                        timing_now_ns() - top->start_ns, top->timing_shift))
        return false;
    STORE_RELEASE(recorder->stack.top, top - 1);
    return true;
}
