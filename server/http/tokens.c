#include "http/tokens.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/text.h"

#define DIGEST_BYTES 32
#define NEW_TOKEN_BYTES 24
/* Nothing slows guessing down, so a token must be too long to guess. */
#define MIN_TOKEN_LENGTH 16

static const struct {
    enum role role;
    const char *name, *variable;
} kinds[] = {
    {ROLE_READ, "read", "EMBERLINE_READ_TOKEN"},
    {ROLE_WRITE, "write", "EMBERLINE_WRITE_TOKEN"},
    {ROLE_ADMIN, "admin", "EMBERLINE_ADMIN_TOKEN"},
};

struct token {
    uint8_t digest[DIGEST_BYTES];
    enum role role;
};

struct tokens {
    GArray *all;
};

static struct token token_of(const char *text, enum role role)
{
    struct token token = {.role = role};
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), token.digest) != 0)
        g_error("GnuTLS has no SHA-256");
    return token;
}

/* Several, one to a line, let a new token come in before the old one goes. */
static bool add_tokens(struct tokens *tokens, const char *text, enum role role, GError **error)
{
    g_auto(GStrv) lines = g_strsplit_set(text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0), "\r\n", -1);
    size_t before = tokens->all->len;
    for (char **line = lines; *line; line++) {
        size_t length = 0;
        for (g_strstrip(*line); g_ascii_isgraph((*line)[length]);)
            length++;
        if (!**line)
            continue;
        if ((*line)[length] || length < MIN_TOKEN_LENGTH)
            return FAIL(error, FAILURE_PARAMETER,
                        "a token must be one word of at least %d printable ASCII characters",
                        MIN_TOKEN_LENGTH);
        struct token token = token_of(*line, role);
        g_array_append_val(tokens->all, token);
    }
    /* A secret that failed to arrive must not leave the server open. */
    return tokens->all->len > before || FAIL(error, FAILURE_PARAMETER, "it holds no token");
}

static bool load_folder(struct tokens *tokens, const char *folder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *path = g_build_filename(folder, kinds[i].name, NULL), *text = NULL;
        if (access(path, F_OK) != 0 && errno == ENOENT)
            continue;
        if (!g_file_get_contents(path, &text, NULL, error))
            return false;
        if (!add_tokens(tokens, text, kinds[i].role, error))
            return FAIL_IN(error, "%s: ", path);
    }
    return tokens_exist(tokens) ||
           FAIL(error, FAILURE_PARAMETER,
                "%s has no file called read, write or admin; \"emberline tokens DIR\" makes them", folder);
}

bool tokens_load(struct arena *arena, const char *folder, const struct tokens **out, GError **error)
{
    struct tokens *tokens = ARENA_NEW(arena, struct tokens, 1);
    tokens->all = arena_array(arena, sizeof(struct token));
    *out = tokens;
    if (folder && !load_folder(tokens, folder, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *text = g_getenv(kinds[i].variable);
        if (text && !add_tokens(tokens, text, kinds[i].role, error))
            return FAIL_IN(error, "%s: ", kinds[i].variable);
        g_unsetenv(kinds[i].variable);
    }
    return true;
}

bool tokens_make(const char *folder, GError **error)
{
    SCOPED_ARENA(arena);
    const char *paths[G_N_ELEMENTS(kinds)];
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        paths[i] = arena_printf(&arena, "%s/%s", folder, kinds[i].name);
        if (access(paths[i], F_OK) == 0)
            return FAIL(error, FAILURE_CONFLICT, "%s exists; choose another folder, or remove the old tokens",
                        paths[i]);
    }
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return FAIL(error, FAILURE_PARAMETER, "cannot make %s: %s", folder, g_strerror(errno));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        uint8_t secret[NEW_TOKEN_BYTES];
        if (getrandom(secret, sizeof secret, 0) != sizeof secret)
            return FAIL(error, FAILURE_INTERNAL, "cannot make a token: %s", g_strerror(errno));
        const char *line =
            arena_printf(&arena, "%s-%s\n", kinds[i].name, text_hex(&arena, secret, sizeof secret));
        if (!g_file_set_contents_full(paths[i], line, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
            return false;
    }
    return true;
}

bool tokens_exist(const struct tokens *tokens)
{
    return tokens->all->len > 0;
}

/* With Basic it is the password, whatever the user's name. NULL if there is none. */
static const char *presented_token(struct arena *arena, const char *authorization)
{
    const char *value = authorization ? strchr(authorization, ' ') : NULL;
    if (!value)
        return NULL;
    value += strspn(value, " ");
    if (g_ascii_strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        return value;
    if (g_ascii_strncasecmp(authorization, "Basic ", strlen("Basic ")) != 0)
        return NULL;
    gsize size;
    const guchar *decoded = arena_own(arena, g_base64_decode(value, &size), g_free);
    const char *colon = strchr(arena_copy(arena, decoded, size), ':');
    return colon ? colon + 1 : NULL;
}

/* It takes the same time whichever token matches, and however much of one. */
static unsigned roles_of(const struct tokens *tokens, const char *text)
{
    struct token presented = token_of(text, 0);
    unsigned roles = 0;
    for (size_t i = 0; i < tokens->all->len; i++) {
        const struct token *known = &g_array_index(tokens->all, struct token, i);
        roles |= known->role * (gnutls_memcmp(known->digest, presented.digest, DIGEST_BYTES) == 0);
    }
    return roles;
}

bool tokens_check(const struct tokens *tokens, const char *authorization, unsigned roles, GError **error)
{
    if (!tokens_exist(tokens) || roles == 0)
        return true;
    SCOPED_ARENA(arena);
    const char *text = presented_token(&arena, authorization), *needed = kinds[g_bit_nth_lsf(roles, -1)].name;
    if (!text)
        return FAIL(error, FAILURE_UNAUTHORIZED,
                    "this needs the server's %s token, as a bearer token or a Basic password; agents and "
                    "commands take it from EMBERLINE_TOKEN_FILE or EMBERLINE_TOKEN",
                    needed);
    unsigned held = roles_of(tokens, text);
    if (held == 0)
        return FAIL(error, FAILURE_UNAUTHORIZED, "that is not one of this server's tokens");
    return (held & (roles | ROLE_ADMIN)) ||
           FAIL(error, FAILURE_FORBIDDEN, "that is the %s token, and this needs the %s token",
                kinds[g_bit_nth_lsf(held, -1)].name, needed);
}
