/* How much a debug file tells. Each level includes those before it. The numbers are on disk. */
#pragma once

enum debug_level {
    DEBUG_NONE,
    DEBUG_SYMBOLS, /* The names of functions. */
    DEBUG_LINES,   /* Source lines, from DWARF that has a part in files which did not come with it. */
    DEBUG_DWARF,   /* Inlined calls. */
};

static inline const char *debug_level_name(enum debug_level level)
{
    return (const char *[]){"none", "symbols", "lines", "dwarf"}[level];
}
