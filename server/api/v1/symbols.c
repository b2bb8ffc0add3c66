/* POST /symbols, GET /symbols and GET /symbols/BUILD_ID. */
#include <string.h>

#include "api/v1/endpoints.h"
#include "api/v1/table.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/times.h"
#include "symbols/index.h"

/* Leaves the object open. */
static void json_file(GString *out, const struct debug_file *file)
{
    json_open_object(out, NULL);
    json_string(out, "build_id", file->build_id);
    json_string(out, "name", file->name);
    json_string(out, "level", debug_level_name(file->level));
    json_integer(out, "functions", file->function_count);
    json_integer(out, "size_bytes", file->size_bytes);
    json_integer(out, "stored_ms", file->stored_ms);
}

static void write_receipt(struct request *request, const struct debug_files_receipt *receipt)
{
    static const char *const contents[] = {[DEBUG_SYMBOLS] = "names only",
                                           [DEBUG_LINES] = "names and lines",
                                           [DEBUG_DWARF] = "names, lines and inlined calls"};
    GString *out = request->reply;
    if (request->as_text) {
        g_string_printf(out, "%s: %s, for build %s\n", receipt->stored ? "stored" : "kept a better file",
                        contents[receipt->file.level], receipt->file.build_id);
        if (*receipt->warning)
            g_string_append_printf(out, "warning: %s\n", receipt->warning);
        return;
    }
    json_file(out, &receipt->file);
    json_bool(out, "stored", receipt->stored);
    json_open_array(out, "warnings");
    if (*receipt->warning)
        json_string(out, NULL, receipt->warning);
    json_close_array(out);
    json_close_object(out);
}

static bool add_file(struct request *request, GError **error)
{
    SCOPED_ARENA(arena);
    const char *name = request_text(request, "name");
    size_t supplement_at = 0;
    struct debug_files_receipt receipt;
    if (name && strlen(name) > MAX_NAME_BYTES)
        return FAIL(error, FAILURE_PARAMETER, "name: it is longer than the limit of %d bytes",
                    MAX_NAME_BYTES);
    if (!request_count(request, "supplement_at", &supplement_at, error) ||
        !debug_files_add(request->data.debug_files, &arena, request->spool.fd, supplement_at,
                         name ? name : "", &receipt, error))
        return false;
    write_receipt(request, &receipt);
    return true;
}

void api_symbols_add(struct request *request)
{
    add_file(request, &request->error);
    request->finish(request);
}

static void text_files(struct request *request, struct arena *arena, const GArray *files)
{
    struct table table = table_create(arena, "llrll");
    TABLE_ADD(&table, "BUILD ID", "LEVEL", "FUNCTIONS", "STORED", "NAME");
    for (size_t i = 0; i < files->len; i++) {
        const struct debug_file *file = &g_array_index(files, struct debug_file, i);
        TABLE_ADD(&table, file->build_id, debug_level_name(file->level),
                  cell_integer(arena, file->function_count),
                  time_format(arena, file->stored_ms / 1000 * 1000), file->name);
    }
    table_write(&table, request->reply);
}

static void json_files(struct request *request, const GArray *files)
{
    GString *out = request->reply;
    if (!request->path_argument) {
        json_open_object(out, NULL);
        json_open_array(out, "files");
    }
    for (size_t i = 0; i < files->len; i++) {
        json_file(out, &g_array_index(files, struct debug_file, i));
        json_close_object(out);
    }
    if (!request->path_argument) {
        json_close_array(out);
        json_close_object(out);
    }
}

static bool check_found(const struct request *request, const GArray *files, GError **error)
{
    int wanted = 0;
    if (!request_choice(request, "at_least", "symbols lines dwarf", &wanted, error))
        return false;
    if (files->len == 0)
        return FAIL(error, FAILURE_NOT_FOUND,
                    "there is no debug file for build %s; \"emberline symbols\" sends one",
                    request->path_argument);
    enum debug_level level = g_array_index(files, struct debug_file, 0).level;
    return (int)level >= DEBUG_SYMBOLS + wanted ||
           FAIL(error, FAILURE_NOT_FOUND, "the debug file for build %s has only %s", request->path_argument,
                debug_level_name(level));
}

bool api_symbols(struct request *request, struct arena *arena, GError **error)
{
    const char *build_id = request->path_argument;
    if (build_id && !is_build_id(build_id))
        return FAIL(error, FAILURE_PARAMETER, "\"%s\" is not a build id, which is in lower-case hexadecimal",
                    build_id);
    struct snapshot *snapshot;
    GArray *files;
    if (!snapshot_open(request->data.store, &snapshot, error))
        return false;
    arena_own(arena, snapshot, (GDestroyNotify)snapshot_close);
    if (!snapshot_list_debug_files(snapshot, arena, build_id, &files, error) ||
        (build_id && !check_found(request, files, error)))
        return false;
    if (request->as_text)
        text_files(request, arena, files);
    else
        json_files(request, files);
    return true;
}
