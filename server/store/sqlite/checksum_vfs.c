/* Wraps the default VFS of SQLite, to write and verify the checksums of page.h. */
#include <glib.h>
#include <sqlite3.h>
#include <string.h>

#include "store/sqlite/page.h"

/* In the log, each page follows a header that opens with its number. */
#define FRAME_HEADER_BYTES 24

/* Stored after the default VFS's own struct, whose methods it replaces. */
struct checked_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *inner;
    bool is_log;
};

static sqlite3_vfs *default_vfs;

/* A checkpoint copies pages unchecked. So a damaged page stays damaged, and does not stop the checkpoint. */
static _Thread_local bool is_checkpointing;

static const struct checked_file *checked(const sqlite3_file *file)
{
    return (const struct checked_file *)file->pMethods;
}

static int find_number(sqlite3_file *file, sqlite3_int64 offset, uint32_t *number)
{
    *number = offset / PAGE_BYTES + 1;
    if (!checked(file)->is_log)
        return SQLITE_OK;
    int result = checked(file)->inner->xRead(file, number, sizeof *number, offset - FRAME_HEADER_BYTES);
    *number = GUINT32_FROM_BE(*number);
    return result;
}

/* SQLite reads headers by themselves. From 3.45 it also reads the body of an overflow page so. */
static bool reads_page(const sqlite3_file *file, int size, sqlite3_int64 offset)
{
    return size == PAGE_BYTES ||
           (!checked(file)->is_log && size < PAGE_BYTES && offset > 0 && offset % PAGE_BYTES == 0);
}

static int read_checked(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    if (is_checkpointing || !reads_page(file, size, offset))
        return checked(file)->inner->xRead(file, bytes, size, offset);
    struct page page;
    uint32_t number;
    int result = checked(file)->inner->xRead(file, &page, sizeof page, offset);
    if (result == SQLITE_OK && (result = find_number(file, offset, &number)) == SQLITE_OK) {
        enum page_state state = page_unseal(&page, number);
        page_report(state, number);
        result = state == PAGE_LOST ? SQLITE_CORRUPT : SQLITE_OK;
    }
    memcpy(bytes, &page, size);
    return result;
}

static int write_checked(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    if (is_checkpointing || size != PAGE_BYTES)
        return checked(file)->inner->xWrite(file, bytes, size, offset);
    struct page page;
    uint32_t number;
    int result = find_number(file, offset, &number);
    page_seal(memcpy(&page, bytes, sizeof page), number);
    return result == SQLITE_OK ? checked(file)->inner->xWrite(file, &page, size, offset) : result;
}

static int control(sqlite3_file *file, int operation, void *argument)
{
    if (operation == SQLITE_FCNTL_CKPT_START || operation == SQLITE_FCNTL_CKPT_DONE)
        is_checkpointing = operation == SQLITE_FCNTL_CKPT_START;
    return checked(file)->inner->xFileControl(file, operation, argument);
}

static int open_checked(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out_flags)
{
    (void)vfs;
    int result = default_vfs->xOpen(default_vfs, name, file, flags, out_flags);
    if (result != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return result;
    struct checked_file *own = (struct checked_file *)((char *)file + default_vfs->szOsFile);
    *own = (struct checked_file){*file->pMethods, file->pMethods, flags & SQLITE_OPEN_WAL};
    own->methods.iVersion = MIN(own->methods.iVersion, 2); /* Version 3 can mmap, and so skip the check. */
    own->methods.xRead = read_checked;
    own->methods.xWrite = write_checked;
    own->methods.xFileControl = control;
    file->pMethods = &own->methods;
    return SQLITE_OK;
}

static void *register_vfs(void *unused)
{
    (void)unused;
    static sqlite3_vfs vfs;
    default_vfs = sqlite3_vfs_find(NULL);
    vfs = *default_vfs;
    vfs.zName = "checksums";
    vfs.szOsFile += sizeof(struct checked_file);
    vfs.xOpen = open_checked;
    sqlite3_vfs_register(&vfs, false);
    return &vfs;
}

const char *checksum_vfs(void)
{
    static GOnce once = G_ONCE_INIT;
    return ((const sqlite3_vfs *)g_once(&once, register_vfs, NULL))->zName;
}
