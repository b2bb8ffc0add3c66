/* Who may do what. Only digests of the tokens are kept, and no message ever holds one. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Bits, so that a route can be open to several. */
enum role {
    ROLE_READ = 1,
    ROLE_WRITE = 2,
    ROLE_ADMIN = 4,
};

struct tokens;

/* From the files "read", "write" and "admin" in `folder`, unless that is NULL, and from the variables
 * EMBERLINE_READ_TOKEN and so on, which it unsets. Call it before there are other threads. */
MUST_USE bool tokens_load(struct arena *arena, const char *folder, const struct tokens **out, GError **error);

/* Makes those three files, each with a new token, and the folder if need be. It replaces none. */
MUST_USE bool tokens_make(const char *folder, GError **error);

bool tokens_exist(const struct tokens *tokens);

/* Whether an Authorization header, or NULL, has one of `roles` or is the admin's. Where there are no tokens
 * or no roles, anyone passes. */
MUST_USE bool tokens_check(const struct tokens *tokens, const char *authorization, unsigned roles,
                           GError **error);
