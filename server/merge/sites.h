/* The value sites that one query has met, numbered from 0, and what they are called. */
#pragma once

#include "merge/frames.h"

struct site_name {
    const char *name; /* Printable, as is the operation. */
    /* For a site that is known by its location, what was recorded there, such as "memcpy". Otherwise NULL. */
    const char *operation;
    struct location location;
    enum value_kind kind;
    bool is_argument; /* Of the function that its summaries lie under, which its location calls. */
};

/* Whether its values were passed to the last function of its path. */
bool summary_is_argument(const struct value_summary *summary);

struct sites;

/* Lives as long as the arena. */
struct sites *sites_create(struct arena *arena, struct frames *frames);

/* `leaf` is the last function of the summary's path, or NO_FUNCTION. A new site has the next number. */
uint32_t sites_add(struct sites *sites, const struct stacks *stacks, const struct value_summary *summary,
                   uint32_t leaf);

struct site_name sites_get(const struct sites *sites, uint32_t number);

/* Whether `text` is the site's name, its operation, or the end of its FILE:LINE. */
bool sites_match(const struct sites *sites, uint32_t number, const char *text);

/* Fails, with what there is, if there are sites and none matches. */
MUST_USE bool sites_check(const struct sites *sites, const char *text, GError **error);
