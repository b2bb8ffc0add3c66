#include "base/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/warning.h"
#include "settings.h"
#include "spool.h"

#define BLANKS " \t\r\n"
#define USUAL_BUDGET_PERMYRIAD 200
#define REFUSE(format, ...) (warning_post(WARNING_SETTING, "not started: " format, __VA_ARGS__), false)

/* A piece of a longer string. */
struct span {
    const char *start;
    int length;
};

static struct span trimmed(const char *start, size_t length)
{
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    size_t blanks = length ? strspn(start, BLANKS) : 0;
    return (struct span){start + blanks, (int)MIN(length - blanks, INT_MAX)};
}

static bool span_is(struct span span, const char *word)
{
    return strlen(word) == (size_t)span.length && !strncasecmp(word, span.start, (size_t)span.length);
}

/* The option if it is given, else the variable; empty for neither. A setuid program's variables
 * are its caller's, and so are not read. */
static struct span setting(const char *option, const char *variable)
{
    const char *text = option && *option ? option : secure_getenv(variable);
    return text ? trimmed(text, strlen(text)) : (struct span){"", 0};
}

static bool copy(char *to, size_t size, struct span from, const char *what)
{
    if ((size_t)from.length >= size)
        return REFUSE("%s is longer than %zu bytes", what, size - 1);
    *(char *)mempcpy(to, from.start, (size_t)from.length) = '\0';
    return true;
}

struct unit {
    const char *name;
    uint64_t size;
};

/* clang-format off */
static const struct quantity {
    const char *variable, *expected;
    uint64_t usual, least, most;
    struct unit units[8];
} interval = {
    "EMBERLINE_INTERVAL", "a whole number of ms, s, m or h " SETTING_INTERVAL_RANGE,
    10 * SECOND_NS, SETTING_MIN_INTERVAL_MS * MILLISECOND_NS, SETTING_MAX_INTERVAL_MS * MILLISECOND_NS,
    {{"ms", MILLISECOND_NS}, {"s", SECOND_NS}, {"m", 60 * SECOND_NS}, {"h", 3600 * SECOND_NS}},
}, memory = {
    "EMBERLINE_MEMORY", "a whole number of M or G from 8M to 16G, such as 64M",
    64 * MIB, 8 * MIB, 16384 * MIB,
    {{"M", MIB}, {"MB", MIB}, {"MiB", MIB}, {"G", 1024 * MIB}, {"GB", 1024 * MIB}, {"GiB", 1024 * MIB}},
}, rate = {
    "EMBERLINE_RATE", "a whole number of samples a second " SETTING_RATE_RANGE ", such as 100",
    100, SETTING_MIN_RATE_HZ, SETTING_MAX_RATE_HZ,
    {{"", 1}, {"Hz", 1}},
};
/* clang-format on */

/* Returns 0 if the text is not a number and a unit. */
static uint64_t quantity_parse(const struct quantity *quantity, struct span text)
{
    size_t digits = strspn(text.start, DIGITS);
    struct span name = trimmed(text.start + digits, (size_t)text.length - digits);
    for (const struct unit *unit = quantity->units; digits && unit->name; unit++) {
        uint64_t value;
        if (span_is(name, unit->name))
            return __builtin_mul_overflow(strtoull(text.start, NULL, 10), unit->size, &value) ? 0 : value;
    }
    return 0;
}

static bool is_within(const struct quantity *quantity, uint64_t value)
{
    return value >= quantity->least && value <= quantity->most;
}

static bool load_quantity(const struct quantity *quantity, uint64_t option, uint64_t *value)
{
    struct span text = setting(NULL, quantity->variable);
    *value = option ? option : text.length ? quantity_parse(quantity, text) : quantity->usual;
    if (is_within(quantity, *value))
        return true;
    if (option)
        return REFUSE("the option for %s must be %s", quantity->variable, quantity->expected);
    return REFUSE("%s is \"%.*s\", and must be %s", quantity->variable, text.length, text.start,
                  quantity->expected);
}

static unsigned label_position(const struct settings *settings, const char *key)
{
    unsigned position = 0;
    while (position < settings->label_count && strcmp(settings->labels[position].key, key) != 0)
        position++;
    return position;
}

const char *settings_label(const struct settings *settings, const char *key)
{
    unsigned position = label_position(settings, key);
    return position < settings->label_count ? settings->labels[position].value : NULL;
}

static bool add_label(struct settings *settings, struct span pair)
{
    const char *equals = memchr(pair.start, '=', (size_t)pair.length);
    if (!equals)
        return REFUSE("the label \"%.*s\" must be written key=value", pair.length, pair.start);

    struct label label;
    size_t key_length = (size_t)(equals - pair.start);
    if (!copy(label.key, sizeof label.key, trimmed(pair.start, key_length), "a label's key") ||
        !copy(label.value, sizeof label.value, trimmed(equals + 1, (size_t)pair.length - key_length - 1),
              "a label's value"))
        return false;
    if (!text_is_label_key(label.key))
        return REFUSE("the label key \"%s\" must be a letter or _, then letters, digits, _, . or -",
                      label.key);
    /* As in version=$UNSET. To a matcher, an empty label and a missing one are the same. */
    if (!*label.value)
        return true;

    unsigned position = label_position(settings, label.key);
    if (position == SETTING_MAX_LABELS)
        return REFUSE("there are more than %d labels", SETTING_MAX_LABELS);
    settings->labels[position] = label;
    settings->label_count = MAX(settings->label_count, position + 1);
    return true;
}

static bool load_labels(struct settings *settings, const char *list)
{
    while (list && *list) {
        size_t length = strcspn(list, ",");
        struct span pair = trimmed(list, length);
        if (pair.length && !add_label(settings, pair))
            return false;
        list += length + (list[length] == ',');
    }
    return true;
}

static bool load_token_file(struct config *config)
{
    char path[PATH_MAX], text[sizeof config->token + 1];
    if (!copy(path, sizeof path, setting(NULL, "EMBERLINE_TOKEN_FILE"), "EMBERLINE_TOKEN_FILE"))
        return false;
    if (!*path)
        return true;
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("cannot read EMBERLINE_TOKEN_FILE %s: %s", path, strerrordesc_np(errno));
    size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[length] = '\0';
    if (!copy(config->token, sizeof config->token, trimmed(text, length), "the token"))
        return false;
    return *config->token || REFUSE("EMBERLINE_TOKEN_FILE %s holds no token", path);
}

static bool load_token(struct config *config, const char *option)
{
    struct span token = setting(option, "EMBERLINE_TOKEN");
    if (token.length ? !copy(config->token, sizeof config->token, token, "the token")
                     : !load_token_file(config))
        return false;
    for (const unsigned char *byte = (unsigned char *)config->token; *byte; byte++)
        if (*byte <= ' ' || *byte > '~')
            return REFUSE("%s must be one word of printable ASCII", "the token");
    return true;
}

/* The variables that curl itself would read, except that loopback never goes through a proxy. */
static bool load_proxy(struct config *config, bool is_https)
{
    struct span proxy =
        is_https ? setting(secure_getenv("https_proxy"), "HTTPS_PROXY") : setting(NULL, "http_proxy");
    char *exceptions = stpcpy(config->no_proxy, "localhost,127.0.0.1,127.0.0.0/8,::1,");
    size_t room = sizeof config->no_proxy - (size_t)(exceptions - config->no_proxy);
    if (!proxy.length)
        return true;
    if (!copy(exceptions, room, setting(secure_getenv("no_proxy"), "NO_PROXY"), "no_proxy"))
        return false;
    return !strcmp(exceptions, "*") ||
           copy(config->proxy, sizeof config->proxy, proxy, "the proxy's address");
}

/* One that is not well formed, or has another destination, was meant for some other program. */
static void load_collector(struct collector_address *collector, struct span destination)
{
    struct span text = setting(NULL, COLLECTOR_VARIABLE);
    int rest_at = collector_address_parse(text.start, collector);
    if (!rest_at || text.length - rest_at != destination.length ||
        strncmp(text.start + rest_at, destination.start, (size_t)destination.length) != 0)
        *collector->name = '\0';
}

static bool load_url(struct config *config, const char *option)
{
    struct span url = setting(option, "EMBERLINE_URL");
    load_collector(&config->collector, url);
    if (!url.length)
        url = setting("127.0.0.1:4747", "");
    while (url.length > 1 && url.start[url.length - 1] == '/')
        url.length--;

    bool has_scheme = strstr(url.start, "://"), is_https = !strncasecmp(url.start, "https://", 8);
    if (has_scheme && !is_https && strncasecmp(url.start, "http://", 7) != 0)
        return REFUSE("%s must start with http:// or https://", "EMBERLINE_URL");
    int length = snprintf(config->url, sizeof config->url, "%s%.*s/api/v1/profiles",
                          has_scheme ? "" : "http://", url.length, url.start);
    if ((size_t)length >= sizeof config->url)
        return REFUSE("%s is too long", "EMBERLINE_URL");
    return load_proxy(config, is_https);
}

/* Made absolute now, because a daemon is about to change its directory. */
static bool load_path(char out[PATH_MAX], struct span path, const char *variable)
{
    size_t length = 0;
    if (*path.start != '/') {
        if (!getcwd(out, PATH_MAX - 1))
            return REFUSE("cannot tell where %s is: %s", variable, strerrordesc_np(errno));
        length = strlen(out);
        out[length++] = '/';
    }
    return copy(out + length, PATH_MAX - length, path, variable);
}

static bool load_ca_file(struct config *config)
{
    struct span path = setting(NULL, "EMBERLINE_CA_FILE");
    return !path.length ||
           (load_path(config->ca_file, path, "EMBERLINE_CA_FILE") &&
            (access(config->ca_file, R_OK) == 0 ||
             REFUSE("cannot read EMBERLINE_CA_FILE %s: %s", config->ca_file, strerrordesc_np(errno))));
}

static bool load_spool(struct config *config)
{
    struct span folder = setting(NULL, SPOOL_VARIABLE);
    if (folder.length)
        return span_is(folder, "off") || load_path(config->spool, folder, SPOOL_VARIABLE);
    folder = setting(NULL, "TMPDIR");
    bool is_usable = *folder.start == '/' && folder.length < PATH_MAX;
    return load_path(config->spool, is_usable ? folder : setting("/tmp", ""), "TMPDIR");
}

static bool load_destination(struct config *config, const struct ember_options *options)
{
    struct span folder = setting(options->output, "EMBERLINE_OUTPUT");
    bool program_chose_url = options->url && !options->output;
    if (folder.length && !program_chose_url) {
        load_collector(&config->collector, folder);
        return load_path(config->output, folder, "EMBERLINE_OUTPUT");
    }
    return load_url(config, options->url) && load_token(config, options->token) && load_ca_file(config) &&
           load_spool(config);
}

static bool load_service(struct settings *settings, const char *option)
{
    struct span service = setting(option, "EMBERLINE_SERVICE");
    if (!service.length)
        service = setting(*program_invocation_short_name ? program_invocation_short_name : "unnamed", "");
    return copy(settings->service, sizeof settings->service, service, "the service's name");
}

/* The first name is the default. */
static bool load_choice(uint32_t *choice, const char *variable, const char *const *names,
                        const char *expected)
{
    struct span name = setting(NULL, variable);
    for (*choice = 0; names[*choice]; ++*choice)
        if (!name.length || span_is(name, names[*choice]))
            return true;
    return REFUSE("%s is \"%.*s\", and must be %s", variable, name.length, name.start, expected);
}

static bool add_pin(struct settings *settings, struct span pattern, struct span value, unsigned *count)
{
    if (++*count > SETTING_MAX_PINS ||
        settings->pins_bytes + (size_t)(pattern.length + value.length) + 2 > SETTING_MAX_PINS_BYTES)
        return REFUSE("EMBERLINE_COUNT and EMBERLINE_VALUES have more than %d entries or %d bytes",
                      SETTING_MAX_PINS, SETTING_MAX_PINS_BYTES);
    settings->pins_bytes +=
        1 + (unsigned)sprintf(settings_pins(settings) + settings->pins_bytes, "%.*s%c%.*s", pattern.length,
                              pattern.start, '\0', value.length, value.start);
    return true;
}

static bool add_count(struct settings *settings, struct span entry, unsigned *count)
{
    settings->counts_auto |= span_is(entry, "auto");
    return span_is(entry, "auto") || add_pin(settings, entry, (struct span){"", 0}, count);
}

static bool add_value(struct settings *settings, struct span entry, unsigned *count)
{
    const char *colon = setting_value_colon(entry.start, (size_t)entry.length);
    if (!colon)
        return REFUSE("the value \"%.*s\" must be written FUNCTION:WHAT, as in parse:arg1", entry.length,
                      entry.start);
    size_t before = (size_t)(colon - entry.start);
    return add_pin(settings, trimmed(entry.start, before),
                   trimmed(colon + 1, (size_t)entry.length - before - 1), count);
}

static bool load_entries(struct settings *settings, const char *variable,
                         bool (*add)(struct settings *, struct span, unsigned *), unsigned *count)
{
    for (const char *list = setting(NULL, variable).start; *list;) {
        size_t length = strcspn(list, ";");
        struct span entry = trimmed(list, length);
        if (entry.length && !add(settings, entry, count))
            return false;
        list += length + (list[length] == ';');
    }
    return true;
}

/* After the labels. */
static bool load_counting(struct settings *settings)
{
    static const char *const modes[] = {SETTING_MODE_NAMES, NULL}, *const probes[] = {SETTING_PROBES_NAMES,
                                                                                      NULL};
    unsigned count = 0;
    return load_choice(&settings->mode, "EMBERLINE_MODE", modes, SETTING_MODE_CHOICES) &&
           load_choice(&settings->probes, "EMBERLINE_PROBES", probes, SETTING_PROBES_CHOICES) &&
           load_entries(settings, "EMBERLINE_COUNT", add_count, &count) &&
           load_entries(settings, "EMBERLINE_VALUES", add_value, &count);
}

/* By hand, since strtod follows the host's locale. Returns 0 if it is no percentage. */
static uint32_t parse_permyriad(struct span text)
{
    char whole[5] = "", fraction[3] = "";
    int used = 0;
    sscanf(text.start, "%4[0-9]%n.%2[0-9]%n", whole, &used, fraction, &used);
    if (!used || !span_is(trimmed(text.start + used, (size_t)(text.length - used)), "%"))
        return 0;
    return (uint32_t)(100 * strtoul(whole, NULL, 10) + strtoul(fraction, NULL, 10) * (fraction[1] ? 1 : 10));
}

static bool load_budget(struct settings *settings)
{
    struct span text = setting(NULL, "EMBERLINE_BUDGET");
    settings->budget_permyriad = text.length ? parse_permyriad(text) : USUAL_BUDGET_PERMYRIAD;
    return settings->budget_permyriad || span_is(text, "none") ||
           REFUSE("EMBERLINE_BUDGET is \"%.*s\", and must be a percentage above 0, such as 2%% or 0.5%%, or "
                  "none",
                  text.length, text.start);
}

static bool load_targets(struct settings *settings)
{
    struct span text = setting(NULL, "EMBERLINE_TARGETS");
    settings->records_targets = span_is(text, "on") || span_is(text, "1");
    return settings->records_targets || !text.length || span_is(text, "off") || span_is(text, "0") ||
           REFUSE("EMBERLINE_TARGETS is \"%.*s\", and must be on or off", text.length, text.start);
}

/* A process that starts the agent again is still the same run. */
static struct run load_run(void)
{
    static struct run own;
    char id[11], leader[11];
    if (sscanf(setting(NULL, RUN_VARIABLE).start, "%10[0-9]:%10[0-9]", id, leader) == 2)
        return (struct run){(uint32_t)strtoul(id, NULL, 10), (pid_t)strtoul(leader, NULL, 10)};
    if (!own.id)
        own = (struct run){(uint32_t)(clock_now_ns() ^ (uint64_t)getpid() << 12) | 1, getpid()};
    return own;
}

bool config_is_requested(void)
{
    return setting(NULL, "EMBERLINE_URL").length || setting(NULL, "EMBERLINE_OUTPUT").length;
}

static bool load_settings(struct settings *settings, const struct ember_options *options)
{
    uint64_t interval_ns = MIN(options->interval_ms, UINT32_MAX) * MILLISECOND_NS, rate_hz;
    if (!load_service(settings, options->service) ||
        !load_labels(settings, secure_getenv("EMBERLINE_LABELS")) ||
        !load_labels(settings, options->labels) ||
        !load_quantity(&interval, interval_ns, &settings->interval_ns) ||
        !load_quantity(&memory, options->memory_bytes, &settings->memory_bytes) ||
        !load_quantity(&rate, 0, &rate_hz))
        return false;
    settings->period_ns = SECOND_NS / rate_hz;
    return load_counting(settings) && load_budget(settings) && load_targets(settings);
}

bool config_load(const struct ember_options *options, struct config *config)
{
    /* No field has been added yet, so every caller's struct is at least as large as this one. */
    struct ember_options given = options ? *options : (struct ember_options){0};
    *config = (struct config){.settings.run = load_run()};
    return load_destination(config, &given) && load_settings(&config->settings, &given);
}

static bool is_text(const char text[CONFIG_TEXT_BYTES])
{
    return *text && memchr(text, '\0', CONFIG_TEXT_BYTES);
}

bool settings_are_valid(const struct settings *settings)
{
    bool is_valid = is_within(&interval, settings->interval_ns) &&
                    is_within(&memory, settings->memory_bytes) && settings->period_ns &&
                    is_within(&rate, SECOND_NS / settings->period_ns) && settings->mode <= MODE_SAMPLE &&
                    is_text(settings->service) && settings->label_count <= SETTING_MAX_LABELS &&
                    settings->probes <= PROBES_MEMORY &&
                    (!settings->pins_bytes || !settings_pins(settings)[settings->pins_bytes - 1]);
    for (unsigned i = 0; is_valid && i < settings->label_count; i++) {
        const struct label *label = &settings->labels[i];
        is_valid = is_text(label->key) && is_text(label->value) && text_is_label_key(label->key) &&
                   settings_label(settings, label->key) == label->value;
    }
    return is_valid;
}
