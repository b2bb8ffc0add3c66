/* Gets the dynamic loader to put the agent into the programs that this process starts. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Finds the agent's library beside this program and adds it to LD_PRELOAD, with the heap's if asked. On
 * failure the environment is as it was. No other thread may be running. */
MUST_USE bool preload_export(bool with_heap, GError **error);

/* Whether the file is a copy of one of those, going by its name. */
bool preload_is_agent(const char *path);

/* The path of `emberline-collector`, which is installed with those libraries; or NULL. */
const char *preload_find_collector(struct arena *arena, GError **error);
