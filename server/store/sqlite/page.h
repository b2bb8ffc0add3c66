/* The checksums at the end of each page of the file. They cover rows, indexes and SQLite's own bookkeeping
 * alike, since a bit that flips in an index can hide a row. docs/internals/storage.md has the layout. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PAGE_BYTES 4096

struct page_trailer {
    uint64_t digest;
    uint64_t parity; /* The xor of the body's words, from which any one of them can be restored. */
    /* SQLite has already computed its log's checksum of the page. These two words keep that sum the same. */
    uint32_t balance[2];
};

struct page {
    uint64_t body[(PAGE_BYTES - sizeof(struct page_trailer)) / sizeof(uint64_t)];
    struct page_trailer trailer;
};

/* Fills in the trailer, which is zeros until then. Pages are numbered from 1. */
void page_seal(struct page *page, uint32_t number);

enum page_state {
    PAGE_INTACT,
    PAGE_CORRECTED, /* The damage lay within one word, and the body is right again. */
    PAGE_LOST,
};

/* Verifies the page, and zeroes its trailer. */
enum page_state page_unseal(struct page *page, uint32_t number);

/* Reports a state other than PAGE_INTACT as damage. */
void page_report(enum page_state state, uint32_t number);

/* Whether a database has checksums, or is empty and will have. One that another program has vacuumed has room
 * for them, and none. */
bool file_has_checksums(int fd);

/* The name of a SQLite file system layer (VFS) that adds checksums to the pages written to the file or its
 * log, and verifies those that are read. A lost page is SQLITE_CORRUPT. Any thread. */
const char *checksum_vfs(void);
