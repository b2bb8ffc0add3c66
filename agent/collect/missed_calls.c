#include "collect/missed_calls.h"

/* The spread is an average over about this many bursts. */
#define REMEMBERED_BURSTS 16
/* What the cost of counting may be wrong by, as a part of itself. */
#define COST_ERROR 0.5

static double square(double number)
{
    return number * number;
}

/* A spread from a few bursts may be far too low. This widens it about as Student's t does. */
static double caution(unsigned bursts)
{
    return 1.2 + 6.0 / MIN(bursts, REMEMBERED_BURSTS);
}

void missed_calls_add_gap(struct missed_calls *missed, double gap_ns)
{
    if (!missed->bursts || gap_ns <= 0)
        return;
    missed->calls += missed->rate * gap_ns;
    missed->variance += missed->rate_spread * caution(missed->bursts) * square(gap_ns);
}

void missed_calls_add_burst(struct missed_calls *missed, struct burst burst)
{
    double cost_ns = MIN(burst.cost_ns, burst.length_ns / 2), own_ns = burst.length_ns - cost_ns;
    double rate = (double)burst.calls / own_ns;
    /* Half the squared difference of two neighbours is the variance of one, whatever the trend. */
    double spread = missed->bursts ? square(rate - missed->rate) / 2 : square(rate / 4);
    missed->bursts++;
    missed->rate_spread += (spread - missed->rate_spread) / MIN(missed->bursts, REMEMBERED_BURSTS);
    missed->rate = missed->bursts > 1 ? (missed->rate + rate) / 2 : rate;
    missed_calls_add_gap(missed, burst.gap_ns);
    missed->rate = rate;
    /* This error is the same in every burst, so it does not average out as the others do. */
    double bias = COST_ERROR * cost_ns / own_ns * rate * MAX(burst.gap_ns, 0);
    missed->variance += square(bias) * MIN(missed->bursts, 4 * REMEMBERED_BURSTS);
}

struct estimate missed_calls_take(struct missed_calls *missed, uint64_t counted)
{
    double share = counted < missed->counted ? (double)counted / (double)missed->counted : 1;
    struct estimate taken = {(uint64_t)MIN(missed->calls * share, 0x1p62), missed->variance * share};
    if (!taken.value)
        taken.variance = 0;
    missed->calls -= (double)taken.value;
    missed->variance -= taken.variance;
    missed->counted -= MIN(counted, missed->counted);
    return taken;
}
