#include "client/retry_keys.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

struct retry_keys {
    struct arena *arena;
    const char *server, *folder;
    GHashTable *taken; /* By the path of the file that each would be left in. */
    bool are_reused;
};

struct retry_keys *retry_keys_create(struct arena *arena, const char *server)
{
    struct retry_keys *keys = ARENA_NEW(arena, struct retry_keys, 1);
    *keys = (struct retry_keys){arena, server,
                                arena_printf(arena, "%s/emberline/retries", g_get_user_cache_dir()),
                                .taken = arena_hash_table(arena, g_str_hash, g_str_equal)};
    return keys;
}

/* One command may send the same bytes several times, and each has its own. */
static char *path_for(struct retry_keys *keys, const char *target, struct cursor body)
{
    g_autofree char *place = g_strconcat(keys->server, target, NULL);
    uint64_t digest = XXH3_64bits_withSeed(body.at, cursor_size(body), XXH3_64bits(place, strlen(place)));
    for (;; digest++) {
        g_autofree char *path = g_strdup_printf("%s/%016" PRIx64, keys->folder, digest);
        if (!g_hash_table_contains(keys->taken, path))
            return arena_text(keys->arena, path);
    }
}

const char *retry_keys_take(struct retry_keys *keys, const char *target, struct cursor body)
{
    char *path = path_for(keys, target, body);
    g_autofree char *left = NULL;
    bool is_reused = g_file_get_contents(path, &left, NULL, NULL) && g_uuid_string_is_valid(left);
    char *key = arena_own(keys->arena, is_reused ? g_strdup(left) : g_uuid_string_random(), g_free);
    keys->are_reused |= is_reused;
    g_hash_table_insert(keys->taken, path, key);
    return arena_printf(keys->arena, "Idempotency-Key: %s", key);
}

bool retry_keys_are_reused(const struct retry_keys *keys)
{
    return keys->are_reused;
}

void retry_keys_forget(const struct retry_keys *keys)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, keys->taken);
    for (void *path; keys->are_reused && g_hash_table_iter_next(&each, &path, NULL);)
        unlink(path);
}

bool retry_keys_leave(const struct retry_keys *keys, GError **error)
{
    g_mkdir_with_parents(keys->folder, 0700);
    GHashTableIter each;
    g_hash_table_iter_init(&each, keys->taken);
    for (void *path, *key; g_hash_table_iter_next(&each, &path, &key);)
        if (!g_file_set_contents(path, key, -1, error))
            return FAIL_IN(error,
                           "a file with no date may count twice if it is sent again; set XDG_CACHE_HOME: ");
    return true;
}
