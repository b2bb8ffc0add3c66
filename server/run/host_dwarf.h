/* Finds the DWARF of a program or library that the command has loaded. The launcher may be root while the
 * command is not, so each file is parsed in a confined child, and the module itself is never opened by path.
 */
#pragma once

#include "client/debug_upload.h"

struct host_module {
    int file;             /* Or -1. */
    const char *path;     /* Where it was. Debug files are looked for beside it, as gdb does. */
    const char *build_id; /* In hexadecimal. */
};

/* A copy that owns `file`, in place of the other's. */
struct host_module *host_module_create(int file, const struct host_module *like);
void host_module_destroy(struct host_module *module);

/* Returns false if this machine has none for that build. The arena holds the files open. The caller's thread
 * must have a name with LAUNCHERS_PREFIX, which those children inherit. */
MUST_USE bool host_dwarf_find(struct arena *arena, const struct host_module *module, struct debug_body *out);
bool host_dwarf_exists(const struct host_module *module);

/* Whether a package or debuginfod has brought a file for the build. It parses nothing. */
bool host_dwarf_is_installed(const char *build_id);
