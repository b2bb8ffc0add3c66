#include "outside/errand.h"

#include "outside/patience.h"

enum {
    MOST_LATE = 64,
    STACK_BYTES = 256 * KIB,
};

static struct errand *late;
static struct patience patience = {.full_ns = 2 * SECOND_NS};

void errands_tidy(void)
{
    for (struct errand **link = &late, *errand; (errand = *link);) {
        if (pthread_tryjoin_np(errand->thread, NULL) == 0) {
            *link = errand->next;
            errand->discard(errand);
        } else {
            link = &errand->next;
        }
    }
}

static bool may_start(int owner)
{
    unsigned count = 0;
    for (const struct errand *errand = late; errand; errand = errand->next)
        if (errand->owner == owner || ++count == MOST_LATE)
            return false;
    return true;
}

static void *run(void *errand)
{
    ((struct errand *)errand)->run(errand);
    return NULL;
}

static bool start(struct errand *errand)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool has_started = pthread_create(&errand->thread, &attributes, run, errand) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

bool errand_run(struct errand *errand)
{
    errands_tidy();
    if (!may_start(errand->owner) || !start(errand)) {
        errand->discard(errand);
        return false;
    }
    struct timespec deadline = clock_timespec(patience_deadline_ns(&patience));
    if (pthread_clockjoin_np(errand->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        return true;
    patience_lose(&patience);
    errand->next = late;
    late = errand;
    return false;
}
