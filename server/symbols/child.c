#include "symbols/child.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "symbols/index.h"
#include "symbols/locate.h"
#include "symbols/readers.h"
#include "symbols/sandbox.h"

struct input {
    struct elf_file file, supplement; /* The second has no `elf` if there is none. */
};

/* The body is a debug file and then, unless `supplement_at` is 0, its supplement. */
static bool open_upload(struct arena *arena, size_t supplement_at, struct input *out, GError **error)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0 || status.st_size == 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "the file is empty");
    size_t size = status.st_size;
    if (supplement_at >= size)
        return FAIL(error, FAILURE_PARAMETER, "supplement_at is past the end of the body's %zu bytes", size);
    char *body = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, STDIN_FILENO, 0);
    if (body == MAP_FAILED)
        return FAIL(error, FAILURE_INTERNAL, "cannot map the file: %s", g_strerror(errno));

    return sandbox_enter(sandbox_limits_for(size), error) &&
           elf_file_over(arena, body, supplement_at ? supplement_at : size, &out->file, error) &&
           (!supplement_at ||
            elf_file_over(arena, body + supplement_at, size - supplement_at, &out->supplement, error) ||
            FAIL_IN(error, "the supplement: "));
}

/* Whoever runs the server put these files there, so they are believed about where their supplements are. */
static bool open_installed(struct arena *arena, const char *debug_dir, const char *build_id,
                           struct input *out, GError **error)
{
    if (!elf_file_open(arena, locate_installed_path(arena, debug_dir, build_id), &out->file, error))
        return false;
    if (strcmp(out->file.build_id, build_id) != 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "the file is of another build than its name says");
    if (!locate_supplement(arena, debug_dir, &out->file, &out->supplement))
        out->supplement = (struct elf_file){0};
    return sandbox_enter(sandbox_limits_for(out->file.size_bytes + out->supplement.size_bytes), error);
}

static const char *warning_for(struct arena *arena, const struct elf_file *file, enum dwarf_gap gap)
{
    const char *path = file->supplement_path;
    if (gap == GAP_SPLIT)
        return "inlined calls are left out, since .dwo and .dwp files are not read; build without "
               "-gsplit-dwarf";
    if (gap == GAP_SUPPLEMENT && path)
        return arena_printf(arena,
                            "inlined calls are left out, since the file came without its dwz supplement %s",
                            text_excerpt(arena, path, strlen(path)));
    if (gap == GAP_SUPPLEMENT)
        return "inlined calls are left out, since .debug_sup files are not read; run dwz without --dwarf-5";
    return "";
}

static bool build_index(struct arena *arena, const struct input *input, struct debug_index *out,
                        GError **error)
{
    const struct elf_file *file = &input->file,
                          *supplement = input->supplement.elf ? &input->supplement : NULL;
    if (!elf_file_check_program(file, error))
        return false;
    if (supplement && g_strcmp0(supplement->build_id, file->supplement_id) != 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "the supplement is not the one that the file was made with");

    struct debug_tables *tables = debug_tables_create(arena);
    enum dwarf_gap gap = GAP_NONE;
    size_t function_count;
    if (!read_symtab(file, tables, &function_count, error) ||
        (file->level == DEBUG_DWARF && !read_dwarf(file, supplement, tables, &gap, error)))
        return false;
    if (function_count == 0 && tables->code->len == 0)
        return FAIL(error, FAILURE_DEBUG_FILE,
                    "the file is stripped: it has neither function symbols nor DWARF; send its debug file");

    *out = (struct debug_index){.build_id = file->build_id,
                                .level = tables->code->len == 0 ? DEBUG_SYMBOLS
                                         : gap == GAP_NONE      ? DEBUG_DWARF
                                                                : DEBUG_LINES,
                                .function_count = function_count,
                                .code_bias = elf_file_code_bias(file),
                                .warning = warning_for(arena, file, gap),
                                .blocks = blocks_encode(arena, tables)};
    return true;
}

static bool open_input(struct arena *arena, int argc, char **argv, struct input *out, GError **error)
{
    if (argc == 3 && strcmp(argv[1], "upload") == 0)
        return open_upload(arena, g_ascii_strtoull(argv[2], NULL, 10), out, error);
    if (argc == 4 && strcmp(argv[1], "installed") == 0 && is_build_id(argv[3]))
        return open_installed(arena, argv[2], argv[3], out, error);
    return FAIL(error, FAILURE_PARAMETER, "only the server runs this command; see \"emberline symbols\"\n");
}

static bool write_identity(struct arena *arena, GString *out, GError **error)
{
    struct input input = {0};
    if (!open_upload(arena, 0, &input, error))
        return false;
    g_string_printf(out, "%s %s", input.file.build_id,
                    input.file.supplement_id ? input.file.supplement_id : "");
    return true;
}

static bool write_answer(struct arena *arena, int argc, char **argv, GString *out, GError **error)
{
    if (argc == 2 && strcmp(argv[1], "identify") == 0)
        return write_identity(arena, out, error);
    struct input input = {0};
    struct debug_index index;
    if (!open_input(arena, argc, argv, &input, error) || !build_index(arena, &input, &index, error))
        return false;
    debug_index_write(&index, out);
    return true;
}

void index_child_main(int argc, char **argv)
{
    struct arena arena = {0};
    GError *error = NULL;
    GString *out = arena_string(&arena);
    if (!write_answer(&arena, argc, argv, out, &error))
        g_string_assign(out, error->message);
    _exit(!file_write_all(STDOUT_FILENO, out->str, out->len) ? EXIT_FAILURE
          : error                                            ? INDEX_CHILD_FAILED + error->code
                                                             : 0);
}
