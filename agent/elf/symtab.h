/* Finds function names in an ELF file's symbol table, or in Go's own.
 *
 * The table is streamed. Loading it, as libelf does, can take more than the agent's whole
 * memory cap; reading a mapping in place would kill the host with SIGBUS if someone overwrote the file. */
#pragma once

#include <elf.h>

#include "elf/dynamic.h"

struct elf_source;
typedef bool source_reader(struct elf_source source, void *buffer, size_t bytes, uint64_t offset);

/* An open file; or, if `address` is not 0, one that is mapped whole. */
struct elf_source {
    int file;
    uintptr_t address;
    size_t size_bytes; /* of the mapping */
    bool is_vdso;
    source_reader *read; /* for elf_source_read to use, or NULL */
};

#define ELF_SOURCE_NONE ((struct elf_source){.file = -1})

static inline bool elf_source_exists(struct elf_source source)
{
    return source.file >= 0 || source.address;
}

MUST_USE bool elf_source_read(struct elf_source source, void *buffer, size_t bytes, uint64_t offset);

#define SYMTAB_MOST_NAME_BYTES 65535

struct symtab_query {
    uint64_t address; /* in the file's own address space */
    void *context;    /* the caller's */

    /* These start zeroed, and stay so if no function holds the address. Neighbours that are in one
     * function get the same string, to free() once. */
    char *name;
    uint64_t function;

    /* The best symbol so far. */
    uint32_t name_offset;
    int rank;
};

/* Reorders the queries. Returns false, having found nothing, if it is no ELF file with symbols. */
bool symtab_lookup(struct elf_source source, struct symtab_query *queries, size_t count);

/* The same among the symbols that a loaded file exports, which are in memory. */
void symtab_lookup_exports(const struct dynamic *dynamic, struct symtab_query *queries, size_t count);

/* Sets the address of each of these functions that the file defines. Their names are under 128 bytes long. */
void symtab_find_functions(struct elf_source source, const char *const *names, uint64_t *addresses,
                           size_t count);

/* Frees the names that a look-up has given, and sets them to NULL. */
void symtab_forget_names(struct symtab_query *queries, size_t count);

/* A section of data that has at least these flags. Its name is under 32 bytes long. */
bool symtab_find_section(struct elf_source source, const char *name, uint64_t flags, Elf64_Shdr *section);
