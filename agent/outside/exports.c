#include "outside/exports.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of a word or two each, to find the tables. No linker's output needs a tenth as many. */
#define MOST_SMALL_READS 4096

/* dynamic_read takes a function with no context. */
static struct process *source;
static unsigned reads_left;

static bool copy(void *to, uintptr_t address, size_t bytes)
{
    return reads_left && reads_left-- && process_read_memory(source, to, address, bytes);
}

/* The symbols follow, and then their names. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr none, symbols, names;
};

static struct headers headers_for(const struct dynamic *dynamic)
{
    size_t symbols_bytes = dynamic->symbol_count * sizeof(Elf64_Sym);
    return (struct headers){
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                 .e_shoff = offsetof(struct headers, none),
                 .e_shnum = 3},
        .symbols = {.sh_type = SHT_DYNSYM,
                    .sh_offset = sizeof(struct headers),
                    .sh_size = symbols_bytes,
                    .sh_link = 2},
        .names = {.sh_type = SHT_STRTAB,
                  .sh_offset = sizeof(struct headers) + symbols_bytes,
                  .sh_size = dynamic->strings_bytes},
    };
}

static int file_of(const void *content, size_t bytes)
{
    int file = memfd_create("exports", MFD_CLOEXEC);
    if (file < 0 || write(file, content, bytes) == (ssize_t)bytes)
        return file;
    close(file);
    return -1;
}

int exports_copy(struct process *process, const struct image *image, uintptr_t start, size_t *bytes)
{
    struct dynamic dynamic;
    source = process;
    reads_left = MOST_SMALL_READS;
    if (!image->dynamic ||
        !dynamic_read(copy, start + image->dynamic, start - image->first_address, &dynamic) ||
        dynamic.strings_bytes > *bytes || dynamic.symbol_count > *bytes / sizeof(Elf64_Sym))
        return -1;
    const struct headers headers = headers_for(&dynamic);
    size_t file_bytes = headers.names.sh_offset + headers.names.sh_size;
    char *content = file_bytes <= *bytes ? malloc(file_bytes) : NULL;
    /* Another library may have taken its place meanwhile. */
    bool is_copied = content &&
                     process_read_memory(process, content + headers.symbols.sh_offset,
                                         (uintptr_t)dynamic.symbols, headers.symbols.sh_size) &&
                     process_read_memory(process, content + headers.names.sh_offset,
                                         (uintptr_t)dynamic.strings, headers.names.sh_size) &&
                     !process_has_unloaded(process, image, start);
    int file = is_copied ? file_of(memcpy(content, &headers, sizeof headers), file_bytes) : -1;
    free(content);
    *bytes = file_bytes;
    return file;
}
