#include "collect/near_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "settings.h"

static struct pin {
    char *pattern;
    struct near_names *near; /* until it has matched */
} pins[SETTING_MAX_PINS];

void near_names_add(struct near_names *near, const char *name, uint32_t distance)
{
    struct near_name added = {.distance = distance};
    if (!near || snprintf(added.text, sizeof added.text, "%s", name) >= (int)sizeof added.text)
        return;
    for (struct near_name *kept = near->names; *added.text && kept < near->names + ARRAY_LEN(near->names);
         kept++) {
        if (!strcmp(kept->text, added.text))
            return;
        if (*kept->text && kept->distance <= added.distance)
            continue;
        struct near_name further = *kept;
        *kept = added;
        added = further;
    }
}

void near_names_describe(const struct near_names *near, const char *pattern, char *text, size_t size)
{
    const struct near_name *names = near->names;
    snprintf(text, size, "no function matches \"%s\"%s%s%s%s%s%s%s", pattern,
             *names[0].text ? ". Did you mean " : "", names[0].text,
             !*names[1].text  ? ""
             : *names[2].text ? ", "
                              : " or ",
             names[1].text, *names[2].text ? " or " : "", names[2].text, *names[0].text ? "?" : "");
}

/* The one for this pattern, or else an unused one; or NULL. */
static struct pin *find(const char *pattern)
{
    for (struct pin *pin = pins; pin < pins + ARRAY_LEN(pins); pin++)
        if (!pin->pattern || !strcmp(pin->pattern, pattern))
            return pin;
    return NULL;
}

void near_names_expect(const char *pattern)
{
    struct pin *pin = find(pattern);
    if (pin && !pin->pattern && (pin->pattern = strdup(pattern)))
        pin->near = calloc(1, sizeof *pin->near);
}

void near_names_note_match(const char *pattern)
{
    struct pin *pin = find(pattern);
    if (pin) {
        free(pin->near);
        pin->near = NULL;
    }
}

struct near_names *near_names_of(const char *pattern)
{
    const struct pin *pin = find(pattern);
    return pin ? pin->near : NULL;
}

bool near_names_warn(bool is_final)
{
    char text[1000] = "";
    for (const struct pin *pin = pins; pin < pins + ARRAY_LEN(pins); pin++) {
        size_t used = strlen(text);
        if (!pin->near || used + 2 >= sizeof text)
            continue;
        char *end = stpcpy(text + used, used ? "; " : "");
        near_names_describe(pin->near, pin->pattern, end, sizeof text - (size_t)(end - text));
    }
    if (*text)
        warning_post(WARNING_NO_MATCH, "%s%s", is_final ? "" : "so far, ", text);
    return *text;
}
