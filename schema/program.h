/* Tells from a program's file whether its loader can take the agent. `emberline run` asks this about its
 * command, and the agent about each program that its host starts.
 *
 * The agent suits the machine and the loader of the process that asks, and no other. Another loader, even one
 * of glibc, may not find the libraries that the agent needs, and the program then fails to start.
 *
 * Everything here is signal-safe, is no cancellation point, and may change errno. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* The kernel's limits on "#!" lines. */
#define PROGRAM_LINE_BYTES 256
#define PROGRAM_MAX_INTERPRETERS 5

enum program_kind {
    PROGRAM_MISSING,    /* no file there that the kernel would run */
    PROGRAM_UNREADABLE, /* it may run all the same */
    PROGRAM_TEXT,       /* in no format that we know: execvp gives such a file to the shell */
    PROGRAM_SCRIPT,
    PROGRAM_STATIC, /* or it wants the loader only to relocate it, as Go does without cgo */
    PROGRAM_OUR_LOADER,
    PROGRAM_OTHER_LOADER,
    PROGRAM_OTHER_MACHINE,
};

struct program {
    enum program_kind kind;
    bool sets_ids; /* It has the setuid or setgid bit. */
    /* A script's interpreter, or the loader that a binary names. Empty if the file is itself a loader. */
    char interpreter[PROGRAM_LINE_BYTES + 1];
    const char *arguments; /* The rest of a script's first line. It points into `interpreter`. */
};

/* `folder` and `path` are as for openat, but an empty path means `folder` itself. The path may be
 * out->interpreter. */
void program_read(int folder, const char *path, struct program *out);

/* The same for the file that the kernel ends up loading, which is never a script. */
void program_read_through_scripts(int folder, const char *path, struct program *out);

/* Read an ELF file of this machine, a little at a time. Each returns false if the file lacks what is asked
 * for. */
bool program_read_bytes(int file, uint64_t offset, void *out, size_t bytes);
bool program_find_dynamic(int file, Elf64_Sxword tag, uint64_t *value);
bool program_find_offset(int file, uint64_t address, uint64_t *offset);
