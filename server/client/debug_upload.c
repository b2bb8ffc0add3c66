#include "client/debug_upload.h"

#include "base/limits.h"
#include "base/text.h"
#include "symbols/locate.h"

/* The server needs neither, and a program may have secrets built in. */
GArray *debug_upload_blanks(struct arena *arena, const struct elf_file *file)
{
    GArray *ranges = arena_array(arena, sizeof(struct byte_range));
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        struct byte_range range = {header->sh_offset, header->sh_offset + header->sh_size};
        if (header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC && range.start < range.end)
            g_array_append_val(ranges, range);
    }
    return ranges;
}

bool debug_upload_post(struct client *client, const struct debug_body *body, const char *name, GError **error)
{
    SCOPED_ARENA(arena);
    bool has_supplement = body->supplement >= 0;
    g_autofree char *last_part = g_path_get_basename(name);
    GString *target = g_string_append(arena_string(&arena), "symbols?format=text");
    client_add_parameter(target, "name", arena_printf(&arena, "%.200s", text_printable(&arena, last_part)));
    if (has_supplement)
        client_add_parameter(target, "supplement_at", arena_printf(&arena, "%zu", body->size_bytes));
    return client_post_files(client, target->str, (int[]){body->file, body->supplement}, 1 + has_supplement,
                             body->blanks, 2 * MAX_INDEXING_S, error);
}

bool debug_upload_send(struct client *client, const struct elf_file *file, const char *name,
                       const char *debug_dir, GError **error)
{
    SCOPED_ARENA(arena);
    struct elf_file supplement;
    struct debug_body body = {file->fd,
                              locate_supplement(&arena, debug_dir, file, &supplement) ? supplement.fd : -1,
                              file->size_bytes, debug_upload_blanks(&arena, file)};
    return debug_upload_post(client, &body, name, error);
}
