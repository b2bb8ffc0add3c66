#include "run/outline.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "client/debug_upload.h"
#include "symbols/sandbox.h"

#define PARSE_TIMEOUT_MS 30000

G_STATIC_ASSERT(sizeof(struct outline) <= PIPE_BUF);

static _Noreturn void write_outline(int fd, size_t size_bytes, int pipe_end)
{
    struct arena arena = {0};
    struct elf_file file;
    char *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    dup2(pipe_end, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    if (bytes == MAP_FAILED || !sandbox_enter(sandbox_limits_for(size_bytes), NULL) ||
        !elf_file_over(&arena, bytes, size_bytes, &file, NULL))
        _exit(EXIT_FAILURE);

    const GArray *blanks = debug_upload_blanks(&arena, &file);
    const char *link = dwelf_elf_gnu_debuglink(file.elf, &(GElf_Word){0});
    struct outline outline = {.has_dwarf = file.level == DEBUG_DWARF, .blank_count = blanks->len};
    for (guint i = 0; i < MIN(blanks->len, MAX_BLANKS); i++)
        outline.blanks[i] = g_array_index(blanks, struct byte_range, i);
    g_strlcpy(outline.build_id, file.build_id, sizeof outline.build_id);
    g_strlcpy(outline.link, link ? link : "", sizeof outline.link);
    if (file.supplement_path) {
        g_strlcpy(outline.supplement_path, file.supplement_path, sizeof outline.supplement_path);
        g_strlcpy(outline.supplement_id, file.supplement_id, sizeof outline.supplement_id);
    }
    _exit(!file_write_all(STDIN_FILENO, (const char *)&outline, sizeof outline));
}

bool outline_read(int fd, struct outline *out)
{
    struct stat status;
    int ends[2];
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        write_outline(fd, (size_t)status.st_size, ends[1]);
    close(ends[1]);
    bool has_answered = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PARSE_TIMEOUT_MS) == 1;
    if (!has_answered && child > 0)
        kill(child, SIGKILL);
    bool is_read = has_answered && read(ends[0], out, sizeof *out) == sizeof *out;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')
    TERMINATE(out->build_id);
    TERMINATE(out->supplement_id);
    TERMINATE(out->link);
    TERMINATE(out->supplement_path);
    return is_read && out->blank_count <= MAX_BLANKS;
}
