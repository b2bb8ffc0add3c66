#include "client/links.h"

#include <stdio.h>
#include <string.h>

#include "base/amount.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/times.h"
#include "client/client.h"

struct link {
    const char *metric; /* NULL for the service's default. */
    int64_t from_ms, until_ms;
    size_t count;
};

struct links {
    struct arena *arena;
    struct intern_table *services;
    GArray *items; /* By service. */
};

struct links *links_create(struct arena *arena)
{
    struct links *links = ARENA_NEW(arena, struct links, 1);
    *links = (struct links){arena, intern_table_create(arena), arena_array(arena, sizeof(struct link))};
    return links;
}

static bool read_time(GHashTable *parameters, const char *name, int64_t *unix_ms)
{
    const char *text = g_hash_table_lookup(parameters, name);
    return text && time_parse(text, 0, unix_ms, NULL);
}

void links_add(struct links *links, const char *url)
{
    const char *query = strchr(url, '?');
    g_autoptr(GHashTable) parameters = query ? g_uri_parse_params(query + 1, -1, "&", 0, NULL) : NULL;
    const char *service = parameters ? g_hash_table_lookup(parameters, "service") : NULL;
    struct link added = {0};
    if (!service || !read_time(parameters, "from", &added.from_ms) ||
        !read_time(parameters, "until", &added.until_ms))
        return;
    const char *metric = g_hash_table_lookup(parameters, "metric");
    uint32_t number = intern_text(links->services, service);
    if (number == links->items->len) {
        added.metric = metric ? arena_text(links->arena, metric) : NULL;
        g_array_append_val(links->items, added);
    }
    struct link *link = &g_array_index(links->items, struct link, number);
    link->from_ms = MIN(link->from_ms, added.from_ms);
    link->until_ms = MAX(link->until_ms, added.until_ms);
    link->count++;
}

void links_print(const struct links *links, const char *server)
{
    for (uint32_t i = 0; i < links->items->len; i++) {
        const struct link *link = &g_array_index(links->items, struct link, i);
        const char *service = intern_get(links->services, i).bytes;
        GString *url = g_string_append(g_string_append(arena_string(links->arena), server), "/");
        client_add_parameter(url, "service", service);
        client_add_parameter(url, "metric", link->metric);
        amount_append(g_string_append(url, "&from="), link->from_ms, 3);
        amount_append(g_string_append(url, "&until="), link->until_ms, 3);
        printf("%zu %s of %s: %s\n", link->count, link->count == 1 ? "file" : "files",
               text_printable(links->arena, service), url->str);
    }
}
