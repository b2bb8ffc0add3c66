#include "rollup/levels.h"

#include "store/rollups.h"

const struct level levels[LEVEL_COUNT] = {
    [0] = {.width_ms = FIRST_ROLLUP_MS},
    [1] = {.width_ms = 5 * MINUTE_MS},
    [2] = {.width_ms = HOUR_MS},
    [3] = {.width_ms = HOUR_MS, .all_labels = true},
    [FIRST_NAMED_LEVEL] = {.width_ms = 3 * HOUR_MS, .by_name = true},
    [5] = {.width_ms = 12 * HOUR_MS, .by_name = true},
    [6] = {.width_ms = 12 * HOUR_MS, .by_name = true, .all_labels = true},
    [7] = {.width_ms = 2 * DAY_MS, .by_name = true},
    [8] = {.width_ms = 8 * DAY_MS, .by_name = true},
    [9] = {.width_ms = 8 * DAY_MS, .by_name = true, .all_labels = true},
    [10] = {.width_ms = 32 * DAY_MS, .by_name = true},
};

const unsigned levels_by_worth[LEVEL_COUNT] = {10, 8, 7, 5, 4, 2, 9, 6, 3, 1, 0};
