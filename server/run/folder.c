#include "run/folder.h"

#include "run/messages.h"

#define SUFFIX ".ember"

bool folder_save(struct arena *arena, const GPtrArray *uploads, const char **folder, size_t *saved,
                 GError **error)
{
    *saved = 0;
    *folder = arena_own(arena, g_dir_make_tmp("emberline-XXXXXX", error), g_free);
    for (; *folder && *saved < uploads->len; ++*saved) {
        gsize size_bytes;
        const char *body = g_bytes_get_data(uploads->pdata[*saved], &size_bytes);
        g_autofree char *path = g_strdup_printf("%s/%zu" SUFFIX, *folder, *saved + 1);
        if (!g_file_set_contents_full(path, body, (gssize)size_bytes,
                                      G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                      0600, error))
            return false;
    }
    return *folder;
}

size_t folder_count(const char *folder)
{
    size_t count = 0;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        count += g_str_has_suffix(name, SUFFIX);
    return count;
}

const char *folder_upload_command(struct arena *arena, const char *folder, const char *server)
{
    const char *option = server ? arena_printf(arena, "--url %s ", shell_word(arena, server)) : "";
    return arena_printf(arena, "emberline upload %s%s/*" SUFFIX, option, shell_word(arena, folder));
}
