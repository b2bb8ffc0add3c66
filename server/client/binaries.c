#include "client/binaries.h"

#include <stdlib.h>
#include <string.h>

#include "client/debug_upload.h"
#include "import/formats.h"
#include "symbols/locate.h"
#include "symbols/xray_map.h"

struct binary {
    struct elf_file program, debug_file;
    const char *name; /* As a process maps it, which is with links followed. */
    bool is_sent;
};

struct binaries {
    size_t count;
    struct binary *items;
};

static bool open_binary(struct arena *arena, const char *path, struct binary *out, GError **error)
{
    if (!elf_file_open(arena, path, &out->program, error) ||
        (!xray_map_exists(&out->program) && !elf_file_check_program(&out->program, error)))
        return false;
    g_autofree char *real_path = realpath(path, NULL);
    out->name = arena_own(arena, g_path_get_basename(real_path ? real_path : path), g_free);
    out->debug_file =
        *out->program.build_id ? locate_debug_file(arena, DEFAULT_DEBUG_DIR, &out->program) : out->program;
    return out->debug_file.level != DEBUG_NONE ||
           FAIL(error, FAILURE_DEBUG_FILE,
                "it is stripped, and no debug file is installed for it; give the same build "
                "before it was stripped");
}

struct binaries *binaries_open(struct arena *arena, char **paths, GError **error)
{
    struct binaries *binaries = ARENA_NEW(arena, struct binaries, 1);
    binaries->count = g_strv_length(paths);
    binaries->items = ARENA_NEW(arena, struct binary, binaries->count);
    for (size_t i = 0; i < binaries->count; i++) {
        if (!open_binary(arena, paths[i], &binaries->items[i], error)) {
            g_prefix_error(error, "--binary %s: ", paths[i]);
            return NULL;
        }
    }
    return binaries;
}

bool binaries_list_for_xray(const struct binaries *binaries, GString *out, GError **error)
{
    const struct binary *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < binaries->count; i++) {
        if (xray_map_exists(&binaries->items[i].program)) {
            found = &binaries->items[i];
            count++;
        }
    }
    if (count != 1)
        return FAIL(error, FAILURE_PARAMETER,
                    "an XRay profile needs one --binary built with -fxray-instrument, and there are %zu",
                    count);
    if (!xray_map_list(&found->program, &found->debug_file, g_string_append(out, XRAY_NAMES_HEADING), error))
        return FAIL_IN(error, "--binary %s: ", found->program.path);
    g_string_append_c(out, '\n');
    return true;
}

static bool send_binary(struct binary *binary, struct client *client, GError **error)
{
    if (strchr(binary->name, ','))
        return FAIL(error, FAILURE_PARAMETER, "its name has a comma, which the server takes for a separator");
    g_autofree char *question =
        g_strdup_printf("symbols/%s?at_least=%s", binary->program.build_id,
                        binary->debug_file.level == DEBUG_DWARF ? "lines" : "symbols");
    return binary->is_sent =
               elf_file_check_program(&binary->program, error) &&
               (client_get(client, question, NULL) ||
                debug_upload_send(client, &binary->debug_file, binary->name, DEFAULT_DEBUG_DIR, error));
}

bool binaries_attach(struct binaries *binaries, struct client *client, GString *target, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (struct binary *binary = binaries->items; binary < binaries->items + binaries->count; binary++) {
        if (!binary->is_sent && !send_binary(binary, client, error))
            return FAIL_IN(error, "--binary %s: ", binary->program.path);
        g_string_append_printf(list, "%s%s:%s", list->len ? "," : "", binary->name, binary->program.build_id);
    }
    client_add_parameter(target, "binary", list->str);
    return true;
}
