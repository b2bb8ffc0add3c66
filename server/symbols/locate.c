#include "symbols/locate.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>

const char *locate_installed_path(struct arena *arena, const char *debug_dir, const char *build_id)
{
    return arena_printf(arena, "%s/.build-id/%.2s/%s.debug", debug_dir, build_id, build_id + 2);
}

static bool open_build(struct arena *arena, const char *path, const char *build_id, struct elf_file *out)
{
    return elf_file_open(arena, path, out, NULL) && strcmp(out->build_id, build_id) == 0;
}

/* With symbolic links followed. */
static const char *folder_of(struct arena *arena, const char *path)
{
    const char *real = arena_own(arena, realpath(path, NULL), free);
    return arena_own(arena, g_path_get_dirname(real ? real : path), g_free);
}

static void consider(struct arena *arena, const char *path, struct elf_file *best)
{
    struct elf_file found;
    if (best->level < DEBUG_DWARF && open_build(arena, path, best->build_id, &found) &&
        found.level > best->level)
        *best = found;
}

struct elf_file locate_debug_file(struct arena *arena, const char *debug_dir, const struct elf_file *program)
{
    struct elf_file best = *program;
    consider(arena, locate_installed_path(arena, debug_dir, program->build_id), &best);
    const char *link = dwelf_elf_gnu_debuglink(program->elf, &(GElf_Word){0});
    if (link) {
        const char *folder = folder_of(arena, program->path);
        consider(arena, arena_printf(arena, "%s/%s", folder, link), &best);
        consider(arena, arena_printf(arena, "%s/.debug/%s", folder, link), &best);
        consider(arena, arena_printf(arena, "%s%s/%s", debug_dir, folder, link), &best);
    }
    return best;
}

bool locate_supplement(struct arena *arena, const char *debug_dir, const struct elf_file *file,
                       struct elf_file *out)
{
    const char *path = file->supplement_path, *id = file->supplement_id;
    if (!path)
        return false;
    /* A package that was unpacked elsewhere still names the place where it would be installed. */
    if (g_str_has_prefix(path, DEFAULT_DEBUG_DIR "/") &&
        open_build(arena, arena_printf(arena, "%s%s", debug_dir, path + strlen(DEFAULT_DEBUG_DIR)), id, out))
        return true;
    if (!g_path_is_absolute(path))
        path = arena_printf(arena, "%s/%s", folder_of(arena, file->path), path);
    return open_build(arena, path, id, out) ||
           open_build(arena, locate_installed_path(arena, debug_dir, id), id, out);
}
