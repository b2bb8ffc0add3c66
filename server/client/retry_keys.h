/* A file with no date counts each time that it is sent, unless it comes with the same Idempotency-Key. When
 * an upload fails in a way that may have stored it, the command's keys are left in the user's cache folder,
 * and later commands that send the same bytes to the same place use them, until one succeeds. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/varint.h"

/* Lives as long as the arena. */
struct retry_keys *retry_keys_create(struct arena *arena, const char *server);

/* The header for one file. */
const char *retry_keys_take(struct retry_keys *keys, const char *target, struct cursor body);

/* Whether any was left by an earlier command. */
bool retry_keys_are_reused(const struct retry_keys *keys);

/* Call it once every file is stored. The same bytes then count again. */
void retry_keys_forget(const struct retry_keys *keys);

/* Leaves all that have been taken, for the next command. */
MUST_USE bool retry_keys_leave(const struct retry_keys *keys, GError **error);
