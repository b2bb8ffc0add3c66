#include "http/rates.h"

#include <math.h>
#include <string.h>

#include "http/table.h"

const char *cell_rate(const struct view *view, double rate)
{
    if (strcmp(view->metric->unit, "ns") == 0 && fabs(rate) >= 1)
        return cell_duration(view->arena, (amount)round(rate));
    if (strcmp(view->metric->unit, "bytes") == 0 && fabs(rate) >= 1)
        return cell_size(view->arena, (amount)round(rate));
    return arena_printf(view->arena, fabs(rate) >= 100 ? "%.0f" : "%.3g", rate);
}

const char *cell_change(struct arena *arena, double base, double current)
{
    return base == 0 ? "-" : arena_printf(arena, "%+.0f%%", 100 * (current - base) / fabs(base));
}
