/* What the agent is told: the launcher's options, laid over the EMBERLINE_ variables that it was given. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Options as they were typed. NULL where one was not. */
struct settings {
    char *service, *rate, *interval, *mode;
    char **labels, **counts, **values;
};

/* The options that `run` and `attach` both have. */
#define SETTINGS_OPTIONS(settings, usual_service)                                                            \
    {                                                                                                        \
        "service", 0, 0, G_OPTION_ARG_FILENAME, &(settings)->service, "The service (" usual_service ")",     \
        "NAME"},                                                                                             \
        {"label",    0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(settings)->labels, "Add a label; may be repeated", \
         "KEY=VALUE"},                                                                                       \
        {"count",                                                                                            \
         0,                                                                                                  \
         0,                                                                                                  \
         G_OPTION_ARG_FILENAME_ARRAY,                                                                        \
         &(settings)->counts,                                                                                \
         "Count and time the functions that match, or with auto the hot ones; may be repeated",              \
         "NAME"},                                                                                            \
        {"value",                                                                                            \
         0,                                                                                                  \
         0,                                                                                                  \
         G_OPTION_ARG_FILENAME_ARRAY,                                                                        \
         &(settings)->values,                                                                                \
         "Record an argument or result, such as parse:arg1; may be repeated",                                \
         "FUNCTION:WHAT"},                                                                                   \
        {"rate", 0, 0, G_OPTION_ARG_FILENAME, &(settings)->rate, "Samples a second (100)", "HZ"},            \
    {                                                                                                        \
        "interval", 0, 0, G_OPTION_ARG_FILENAME, &(settings)->interval, "Time between uploads (10s)",        \
            "DURATION"                                                                                       \
    }

void settings_deinit(struct settings *settings);

/* Refuses what the agent would. The variables are left for the agent to judge. */
MUST_USE bool settings_check(const struct settings *settings, GError **error);

/* Puts checked settings into this process's environment. `server` is NULL if uploads go to
 * EMBERLINE_OUTPUT. No other thread may be running. */
void settings_export(const struct settings *settings, const char *command, const char *server);

/* The variable, or NULL if it is unset or blank. */
const char *settings_variable(const char *name);

/* The dashboard's address for what agents with the exported settings record in a span of time.
 * `until_ms` may be TIME_MAX_MS, for a page that keeps up with the run. */
const char *settings_link(struct arena *arena, const char *server, int64_t from_ms, int64_t until_ms);
