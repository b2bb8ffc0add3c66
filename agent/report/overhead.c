#include "report/overhead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/notice.h"
#include "record/hooks.h"
#include "record/recorder.h"
#include "record/thread.h"

/* Less CPU time than this says too little about a program to warn of. */
#define ENOUGH_CPU_NS (50 * MILLISECOND_NS)

enum {
    WARN_PERCENT = 10,
    TRIALS = 8,
    CALLS_PER_TRIAL = 1000,
    MOST_SUGGESTIONS = 10,
};

static NOINLINE void specimen(void)
{
    __cyg_profile_func_enter((void *)specimen, __builtin_return_address(0));
    __cyg_profile_func_exit((void *)specimen, __builtin_return_address(0));
}

/* Runs the real hooks on a recorder that is on no roster. Returns 0 if there is no memory for one. */
static uint64_t measure_call_ps(void)
{
    struct recorder *recorder = this_thread.active = recorder_create();
    if (!recorder)
        return 0;
    uint64_t best_ns = UINT64_MAX;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint64_t start_ns = clock_now_ns();
        for (unsigned call = 0; call < CALLS_PER_TRIAL; call++)
            specimen();
        uint64_t elapsed_ns = clock_now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    this_thread.active = NULL;
    recorder_destroy(recorder);
    return best_ns * 1000 / CALLS_PER_TRIAL;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

/* Skips "_Z" and the marks of a nested, const or static name. NULL if the symbol is not C++. */
static const char *mangled_name(const char *symbol)
{
    const char *name = after_prefix(symbol, "_Z");
    return name == symbol ? NULL : name + strspn(name, "NKL");
}

static bool is_from_cxx_library(const char *symbol)
{
    const char *name = mangled_name(symbol);
    return name && (*name == 'S' || after_prefix(name, "9__gnu_cxx") != name);
}

bool overhead_plain_name(const char *symbol, char *name, size_t size)
{
    const char *part = symbol, *rest = mangled_name(symbol);
    size_t length = rest ? 0 : strcspn(symbol, ".");
    /* Each part of a C++ name is its length and then its letters. Template arguments, if any, come
     * after the last part taken here, which gcc then matches as a class's or function's name. */
    while (rest && *rest >= '1' && *rest <= '9') {
        char *letters;
        length = strtoul(rest, &letters, 10);
        if (strnlen(letters, length) < length)
            return false;
        part = letters;
        rest = after_prefix(letters + length, "L");
    }
    return length && length < size && snprintf(name, size, "%.*s", (int)length, part) > 0 &&
           strcmp(name, "_GLOBAL__N_1") != 0;
}

struct advice {
    bool exclude_headers;
    char functions[MOST_SUGGESTIONS * 64];
};

/* gcc leaves out every function whose name holds one on the list. */
static bool is_covered(const char *name, const char *list)
{
    for (size_t length; (length = strcspn(list, ",")); list += length + (list[length] == ','))
        if (memmem(name, strlen(name), list, length))
            return true;
    return false;
}

static void suggest(struct advice *advice, const char *symbol)
{
    char name[64], *end = advice->functions + strlen(advice->functions);
    if (is_from_cxx_library(symbol))
        advice->exclude_headers = true;
    else if (overhead_plain_name(symbol, name, sizeof name) && !is_covered(name, advice->functions))
        snprintf(end, (size_t)(advice->functions + sizeof advice->functions - end), "%s%s",
                 *advice->functions ? "," : "", name);
}

/* Suggests the most called functions until those that are left make no more than `affordable` calls. */
static struct advice advise(const struct batch *batch, uint64_t calls, uint64_t affordable)
{
    struct advice advice = {0};
    uint64_t *by_frame = calloc(batch->frames.count, sizeof *by_frame);
    if (!by_frame)
        return advice;
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        by_frame[batch_path_frame(batch, batch_key_path(cell->key))] += cell->metrics[METRIC_CALLS];

    for (unsigned i = 0; i < MOST_SUGGESTIONS && calls > affordable; i++) {
        uint32_t top = 0;
        for (uint32_t number = 0; number < batch->frames.count; number++)
            top = by_frame[number] > by_frame[top] ? number : top;
        const struct batch_frame *frame = table_row(&batch->frames, top);
        if (frame->kind == EMBER__FRAME_KIND__FRAME_KIND_COUNTED && frame->name)
            suggest(&advice, frame->name);
        calls -= by_frame[top];
        by_frame[top] = 0;
    }
    free(by_frame);
    return advice;
}

static void warn(uint64_t percent, uint64_t calls_per_second, const struct advice *advice)
{
    notice_post(NOTICE_OVERHEAD,
                "counting %.0f million calls per CPU second adds about %llu%% to this program's CPU time. "
                "To cut that, leave out the busiest small functions%s%s%s%s; with clang, use "
                "-fxray-instrument, which keeps to a budget",
                (double)calls_per_second / 1e6, (unsigned long long)percent,
                advice->exclude_headers || *advice->functions ? ": with gcc, add" : " and scopes",
                advice->exclude_headers ? " -finstrument-functions-exclude-file-list=/usr/include" : "",
                *advice->functions ? " -finstrument-functions-exclude-function-list=" : "",
                advice->functions);
}

uint64_t overhead_hook_ps(void)
{
    static uint64_t call_ps;
    if (!call_ps)
        call_ps = measure_call_ps();
    return call_ps;
}

void overhead_review(struct batch *batch)
{
    uint64_t call_ps = overhead_hook_ps(), calls = 0, cpu_ns = 0;
    TABLE_EACH (struct batch_cell, cell, &batch->cells) {
        calls += cell->metrics[METRIC_CALLS];
        cpu_ns += cell->metrics[METRIC_CPU];
    }
    calls -= MIN(calls, batch->sled_calls);
    /* In a program of nothing but calls, the estimate can come out above the whole. */
    uint64_t overhead_ns =
        (uint64_t)MIN((__uint128_t)calls * call_ps / 1000 + batch->sleds_ns, cpu_ns - cpu_ns / 10);
    uint64_t own_ns = cpu_ns - overhead_ns;
    batch->health.overhead_ns = overhead_ns;
    if (batch->sled_calls || !call_ps || cpu_ns < ENOUGH_CPU_NS || overhead_ns <= own_ns / 100 * WARN_PERCENT)
        return;

    /* Aim for half of what draws a warning. */
    struct advice advice = advise(batch, calls, own_ns / 200 * WARN_PERCENT * 1000 / call_ps);
    warn(overhead_ns / (own_ns / 100), calls / (cpu_ns / MILLISECOND_NS) * 1000, &advice);
}
