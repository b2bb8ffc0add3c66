/* The agent's settings, from ember_start's options and the environment. All of them, proxy settings included,
 * are read at the start: a host may be changing its environment by the time the agent's threads run. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/base.h"
#include "emberline.h"
#include "launch.h"
#include "settings.h"

#define CONFIG_TEXT_BYTES (SETTING_MAX_TEXT_BYTES + 1)
#define CONFIG_URL_BYTES 2048

struct label {
    char key[CONFIG_TEXT_BYTES], value[CONFIG_TEXT_BYTES];
};

/* See schema/settings.h. */
struct run {
    uint32_t id;
    pid_t leader;
};

/* How a process is profiled, and under what name. */
struct settings {
    struct run run;
    uint64_t interval_ns;
    uint64_t period_ns; /* between two samples of time */
    size_t memory_bytes;
    uint32_t mode; /* an enum mode */
    uint32_t
        budget_permyriad; /* of the CPU time that the agent may add, unless told to pin; 0 for no limit */
    uint32_t records_targets;
    uint32_t counts_auto;
    uint32_t probes; /* an enum probe_level */
    unsigned label_count, pins_bytes;
    char service[CONFIG_TEXT_BYTES];
    struct label labels[SETTING_MAX_LABELS];
    char room_for_pins[SETTING_MAX_PINS_BYTES];
};

/* They follow the last label. Each is a pattern and then a value, which may be empty, as two strings. */
static inline char *settings_pins(const struct settings *settings)
{
    return (char *)settings + offsetof(struct settings, labels) +
           settings->label_count * sizeof *settings->labels;
}

/* How much of the struct is in use. */
static inline size_t settings_bytes(const struct settings *settings)
{
    return (size_t)(settings_pins(settings) - (const char *)settings) + settings->pins_bytes;
}

static inline bool settings_may_plan(const struct settings *settings)
{
    return settings->pins_bytes || settings->counts_auto || settings->probes;
}

struct config {
    char output[PATH_MAX];      /* absolute; empty to post to `url` instead */
    char url[CONFIG_URL_BYTES]; /* of the upload endpoint */
    char token[CONFIG_URL_BYTES];
    char ca_file[PATH_MAX]; /* absolute, or empty */
    char spool[PATH_MAX];   /* the folder that holds it; absolute, or empty for none */
    char proxy[CONFIG_URL_BYTES], no_proxy[CONFIG_URL_BYTES];
    struct collector_address collector; /* with no name, unless a launcher's has the same destination */
    struct settings settings;
};

/* Whether the environment asks for the agent to start by itself. */
bool config_is_requested(void);

/* `options` may be NULL. Returns false, having posted a WARNING_SETTING, if a setting is wrong. */
MUST_USE bool config_load(const struct ember_options *options, struct config *config);

/* Returns NULL if there is no such label. */
const char *settings_label(const struct settings *settings, const char *key);

/* Whether config_load could have given these. They may hold any bytes. */
bool settings_are_valid(const struct settings *settings);

/* How the memory cap is shared out. What is left is for encoding and compressing an upload. */
static inline size_t settings_recording_bytes(const struct settings *settings)
{
    return settings->memory_bytes / 16 * 9;
}

static inline size_t settings_batch_bytes(const struct settings *settings)
{
    return settings->memory_bytes / 16 * 3;
}

static inline size_t config_upload_queue_bytes(const struct config *config)
{
    return config->settings.memory_bytes / 16;
}
