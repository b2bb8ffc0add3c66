/* The fields of profile.proto's message Profile. Those of the others are numbered where they are used. */
#pragma once

enum {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME_NS = 9,
    DURATION_NS = 10,
    PERIOD_TYPE = 11,
    PERIOD = 12,
    COMMENT = 13,
    DEFAULT_TYPE = 14,
    FIELD_COUNT = 16,
};
