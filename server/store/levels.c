#include "store/levels.h"

/* Reading 32 series takes about 1 ms. There are so many one-minute rollups that each must save more. */
const struct level levels[LEVEL_COUNT] = {
    [0] = {.width_ms = MINUTE_MS, .min_series = 200},
    [1] = {.width_ms = 5 * MINUTE_MS, .min_series = 32},
    [2] = {.width_ms = HOUR_MS, .min_series = 32},
    [3] = {.width_ms = HOUR_MS, .all_labels = true, .min_series = 32},
    [FIRST_NAMED_LEVEL] = {.width_ms = 3 * HOUR_MS, .by_name = true, .min_series = 3},
    [5] = {.width_ms = 12 * HOUR_MS, .by_name = true, .min_series = 3},
    [6] = {.width_ms = 12 * HOUR_MS, .by_name = true, .all_labels = true, .min_series = 3},
    [7] = {.width_ms = 2 * DAY_MS, .by_name = true, .min_series = 3},
    [8] = {.width_ms = 8 * DAY_MS, .by_name = true, .min_series = 3},
    [9] = {.width_ms = 8 * DAY_MS, .by_name = true, .all_labels = true, .min_series = 3},
    [10] = {.width_ms = 32 * DAY_MS, .by_name = true, .min_series = 3},
};

const unsigned levels_by_preference[LEVEL_COUNT] = {10, 8, 7, 5, 4, 2, 9, 6, 3, 1, 0};
