/* Hands the relay those of the process's files that have debug information. By the time the launcher comes to
 * send that, their paths may lead elsewhere. */
#pragma once

#include "base/config.h"
#include "collect/modules.h"

/* Those that the upload just encoded mentions, unless this process or its parent has already. */
void debug_files_send(const struct modules *modules, const struct config *config);
