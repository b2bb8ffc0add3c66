#include "api/v1/rates.h"

#include <math.h>
#include <string.h>

#include "api/v1/table.h"

const char *cell_rate(const struct query *query, double rate)
{
    if (strcmp(query->metric->unit, "ns") == 0 && fabs(rate) >= 1)
        return cell_duration(query->arena, (amount)round(rate));
    if (strcmp(query->metric->unit, "bytes") == 0 && fabs(rate) >= 1)
        return cell_size(query->arena, (amount)round(rate));
    return arena_printf(query->arena, fabs(rate) >= 100 ? "%.0f" : "%.3g", rate);
}

const char *cell_change(struct arena *arena, double base, double current)
{
    return base == 0 ? "-" : arena_printf(arena, "%+.0f%%", 100 * (current - base) / fabs(base));
}
