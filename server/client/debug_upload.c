#include "client/debug_upload.h"

#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "symbols/locate.h"

/* The server needs neither, and a program may have secrets built in. */
static GArray *code_and_data(const struct elf_file *file)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct byte_range));
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        struct byte_range range = {header->sh_offset, header->sh_offset + header->sh_size};
        if (header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC && range.start < range.end)
            g_array_append_val(ranges, range);
    }
    return ranges;
}

bool debug_upload_send(struct client *client, const struct elf_file *file, const char *name,
                       const char *debug_dir, GError **error)
{
    SCOPED_ARENA(arena);
    struct elf_file supplement = {0};
    bool has_supplement = locate_supplement(&arena, debug_dir, file, &supplement);
    g_autofree char *last_part = g_path_get_basename(name);

    GString *target = g_string_append(arena_string(&arena), "symbols?format=text");
    client_add_parameter(target, "name", arena_printf(&arena, "%.200s", text_printable(&arena, last_part)));
    if (has_supplement)
        client_add_parameter(target, "supplement_at", arena_printf(&arena, "%zu", file->size_bytes));
    g_autoptr(GArray) blanks = code_and_data(file);
    return client_post_files(client, target->str, (int[]){file->fd, supplement.fd}, 1 + has_supplement,
                             blanks, 2 * MAX_INDEXING_S, error);
}

/* If the program has been replaced or removed, its debug file may still be installed. */
static bool find_dwarf(struct arena *arena, const char *path, const char *spare_path, const char *build_id,
                       struct elf_file *out)
{
    const char *const paths[] = {path, spare_path, locate_installed_path(arena, DEFAULT_DEBUG_DIR, build_id)};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct elf_file program;
        if (paths[i] && elf_file_open(arena, paths[i], &program, NULL) &&
            strcmp(program.build_id, build_id) == 0) {
            *out = locate_debug_file(arena, DEFAULT_DEBUG_DIR, &program);
            if (out->level == DEBUG_DWARF)
                return true;
        }
    }
    return false;
}

bool debug_upload_offer(struct client *client, const char *path, const char *spare_path, const char *build_id,
                        bool *sent, GError **error)
{
    SCOPED_ARENA(arena);
    struct elf_file file;
    GError *refusal = NULL;
    *sent = false;
    /* A file whose DWARF is split would get no further than "lines", however often it was sent. */
    if (!find_dwarf(&arena, path, spare_path, build_id, &file) ||
        client_get(client, arena_printf(&arena, "symbols/%s?at_least=lines", build_id), &refusal))
        return true;
    if (refusal->code != FAILURE_NOT_FOUND) {
        g_propagate_error(error, refusal);
        return false;
    }
    g_error_free(refusal);
    return *sent = debug_upload_send(client, &file, path, DEFAULT_DEBUG_DIR, error);
}
