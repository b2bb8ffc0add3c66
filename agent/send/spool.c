/* Beside the uploads, the folder holds a few files that need no lock to be kept right:
 *
 *   ledger            Grows by a byte for each block that is put in. When it reaches the cap, the folder is
 *                     measured, and it is cut to the truth. Locks on its bytes say who is doing what.
 *   ADDRESS.dropped   Grows by a byte for each upload that the cap drops.
 *   ADDRESS.away      Its date is when a wait for that server last failed.
 *
 * The folder is open only while it is in use, so that it is no way out of a later chroot. */
#include "send/spool.h"

#include "base/clock.h"
#include "base/warning.h"
#include "send/transport.h"

#define LEDGER "ledger"

enum {
    BLOCK_BYTES = 4096,
    MOST_BLOCKS = SPOOL_MAX_BYTES / BLOCK_BYTES,
    BLOCKS_AFTER_TRIM = MOST_BLOCKS / 8 * 7,
    AWAY_FOR_S = 60,
    /* Byte 0 of the ledger is for trimming. Each address has a byte for listing, and then one for each pid.
     */
    PID_BITS = 22,
};

/* These locks belong to a table of descriptors, so a child of fork does not inherit them. */
static bool lock(const struct spool *spool, short type, off_t byte)
{
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return spool->ledger && fcntl(spool->ledger, F_SETLK, &range) == 0;
}

static off_t first_byte(const struct spool *spool)
{
    return (off_t)((spool->address >> (PID_BITS + 2) | 1) << PID_BITS);
}

void spool_close(struct spool *spool)
{
    spool_end_listing(spool, false);
    if (spool->ledger)
        close(spool->ledger);
    *spool = (struct spool){0};
}

void spool_path(const struct config *config, char path[PATH_MAX])
{
    if (snprintf(path, PATH_MAX, SPOOL_PATH_FORMAT, config->spool, (uid_t)KERNEL(geteuid)) >= PATH_MAX)
        *path = '\0';
}

static bool open_ledger(struct spool *spool, const struct config *config, int folder)
{
    struct stat status;
    if (spool->ledger && fstatat(folder, LEDGER, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == spool->ledger_inode)
        return true;
    spool_close(spool);
    int ledger = spool_open(folder, LEDGER, O_RDWR | O_APPEND | O_CREAT, &status);
    if (ledger < 0)
        return false;
    int raised = fcntl(ledger, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(ledger);
    *spool = (struct spool){.ledger = MAX(raised, 0),
                            .ledger_inode = status.st_ino,
                            .address = spool_address(config->url),
                            .clock = spool_clock(),
                            .listed_tally = -1};
    return spool->ledger;
}

/* Makes it if need be. The user or the root may have changed, or a cleaner have been, since the last time.
 * Returns -1, with errno, if there is none to use. */
static int open_folder(struct spool *spool, const struct config *config)
{
    if (!*config->spool) {
        errno = ENOTSUP;
        return -1;
    }
    char path[PATH_MAX];
    spool_path(config, path);
    struct stat status;
    int folder = spool_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, &status);
    if (folder < 0 && errno == ENOENT && (mkdir(path, 0700) == 0 || errno == EEXIST))
        folder = spool_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, &status);
    if (folder >= 0 && open_ledger(spool, config, folder))
        return folder;
    KEEP_ERRNO;
    if (folder >= 0)
        close(folder);
    spool_close(spool);
    return -1;
}

static void close_folder(const int *folder)
{
    if (*folder >= 0)
        close(*folder);
}

/* Declares a descriptor, or -1, that lasts until the enclosing block is left. */
#define OPEN_FOLDER(name) const int name __attribute__((cleanup(close_folder))) = open_folder(spool, config)

static DIR *list(int folder)
{
    int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = own < 0 ? NULL : fdopendir(own);
    if (own >= 0 && !entries)
        close(own);
    return entries;
}

static void name_note(uint64_t address, const char *kind, char name[SPOOL_NAME_BYTES])
{
    snprintf(name, SPOOL_NAME_BYTES, "%016" PRIx64 ".%s", address, kind);
}

/* Appends are atomic, so a file's size is a counter that any number of processes can add to. */
static void count_up(int file, size_t count)
{
    static const char zeros[256];
    for (ssize_t written = 1; count && written > 0; count -= (size_t)MAX(written, 0))
        written = write(file, zeros, MIN(count, sizeof zeros));
}

static size_t blocks_of(size_t size_bytes)
{
    return MAX(howmany(size_bytes, BLOCK_BYTES), 1);
}

struct weighed_file {
    uint64_t written_ns;
    size_t blocks;
};

/* Returns the name of the next file that the cap applies to, or NULL. */
static const char *weigh_next(DIR *entries, struct weighed_file *file)
{
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strcmp(entry->d_name, LEDGER) == 0 ||
            fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        file->written_ns = (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
        file->blocks = blocks_of((size_t)status.st_size);
        return entry->d_name;
    }
    return NULL;
}

/* Which files must go: this many blocks of those that were written by that time. */
struct excess {
    uint64_t until_ns;
    size_t blocks, kept_blocks;
};

static bool find_excess(DIR *entries, struct excess *excess)
{
    const size_t room = 2 * (size_t)MOST_BLOCKS;
    struct weighed_file *files = malloc(room * sizeof *files);
    if (!files)
        return false;
    size_t count = 0;
    *excess = (struct excess){0};
    while (count < room && weigh_next(entries, &files[count]))
        excess->kept_blocks += files[count++].blocks;
    qsort(files, count, sizeof *files, compare_keys);
    for (size_t i = 0; i < count && excess->kept_blocks > BLOCKS_AFTER_TRIM; i++) {
        excess->until_ns = files[i].written_ns;
        excess->blocks += files[i].blocks;
        excess->kept_blocks -= files[i].blocks;
    }
    free(files);
    return true;
}

static void note_dropped(int folder, uint64_t address)
{
    char name[SPOOL_NAME_BYTES];
    name_note(address, "dropped", name);
    int file = spool_open(folder, name, O_WRONLY | O_APPEND | O_CREAT, &(struct stat){0});
    if (file < 0)
        return;
    count_up(file, 1);
    close(file);
}

/* Returns how many of them were uploads. */
static size_t drop(DIR *entries, struct excess excess)
{
    size_t uploads = 0;
    struct weighed_file file;
    for (const char *name; excess.blocks && (name = weigh_next(entries, &file));) {
        if (file.written_ns > excess.until_ns || unlinkat(dirfd(entries), name, 0) != 0)
            continue;
        excess.blocks -= MIN(excess.blocks, file.blocks);
        struct spool_name parts;
        if (spool_name_parse(name, &parts)) {
            note_dropped(dirfd(entries), parts.address);
            uploads++;
        }
    }
    return uploads;
}

/* It makes room for many more, so that the folder is seldom measured. */
static void trim(struct spool *spool, const struct config *config, int folder)
{
    DIR *entries = list(folder);
    if (!entries)
        return;
    struct excess excess;
    size_t dropped = 0;
    if (find_excess(entries, &excess) && ftruncate(spool->ledger, (off_t)excess.kept_blocks) == 0) {
        rewinddir(entries);
        dropped = drop(entries, excess);
    }
    closedir(entries);
    char path[PATH_MAX];
    spool_path(config, path);
    if (dropped)
        warning_post(WARNING_SPOOL_FULL, "%s has reached %zu MiB, so its oldest %zu upload%s dropped", path,
                     SPOOL_MAX_BYTES / MIB, dropped, dropped == 1 ? " was" : "s were");
}

static off_t read_tally(const struct spool *spool)
{
    struct stat status;
    return spool->ledger && fstat(spool->ledger, &status) == 0 && status.st_nlink ? status.st_size : -1;
}

void spool_name_of(const struct spool *spool, const struct upload *upload, char name[SPOOL_NAME_BYTES])
{
    spool_name_format(
        (struct spool_name){spool->address, upload->id[0], spool->clock, (uint64_t)upload->boot_date_ms},
        name);
}

int spool_put(struct spool *spool, const struct config *config, const struct upload *upload)
{
    OPEN_FOLDER(folder);
    if (folder < 0)
        return errno;
    if (blocks_of(upload->size_bytes) > BLOCKS_AFTER_TRIM)
        return EFBIG;
    char name[SPOOL_NAME_BYTES];
    spool_name_of(spool, upload, name);
    if (fstatat(folder, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    int error = folder_write_whole(folder, name, 0600, upload);
    if (error)
        return error;
    count_up(spool->ledger, blocks_of(upload->size_bytes));
    if (read_tally(spool) > MOST_BLOCKS && lock(spool, F_WRLCK, 0)) {
        trim(spool, config, folder);
        lock(spool, F_UNLCK, 0);
    }
    return 0;
}

void spool_remove(struct spool *spool, const struct config *config, const char *name)
{
    OPEN_FOLDER(folder);
    if (folder >= 0)
        unlinkat(folder, name, 0);
}

static const char *find_next(const struct spool *spool, DIR *entries, struct spool_name *parts)
{
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (spool_name_parse(entry->d_name, parts) && parts->address == spool->address)
            return entry->d_name;
    return NULL;
}

size_t spool_count(struct spool *spool, const struct config *config)
{
    OPEN_FOLDER(folder);
    DIR *entries = folder < 0 ? NULL : list(folder);
    if (!entries)
        return 0;
    size_t count = 0;
    while (find_next(spool, entries, &(struct spool_name){0}))
        count++;
    closedir(entries);
    return count;
}

uint64_t spool_take_dropped(struct spool *spool, const struct config *config)
{
    OPEN_FOLDER(folder);
    char name[SPOOL_NAME_BYTES];
    name_note(spool->address, "dropped", name);
    struct stat status;
    int file = folder < 0 ? -1 : spool_open(folder, name, O_RDONLY, &status);
    if (file < 0)
        return 0;
    bool is_ours = unlinkat(folder, name, 0) == 0 && fstat(file, &status) == 0;
    close(file);
    return is_ours ? (uint64_t)status.st_size : 0;
}

bool spool_begin_listing(struct spool *spool, const struct config *config)
{
    if (spool->ledger && spool->listed_tally >= 0 && read_tally(spool) == spool->listed_tally)
        return false;
    OPEN_FOLDER(folder);
    if (folder < 0 || !lock(spool, F_WRLCK, first_byte(spool)))
        return false;
    spool->listed_tally = read_tally(spool);
    if (!(spool->listing = list(folder)))
        spool_end_listing(spool, false);
    return spool->listing;
}

static struct upload *read_upload(int folder, const char *name)
{
    struct stat status;
    int file = spool_open(folder, name, O_RDONLY, &status);
    if (file < 0)
        return NULL;
    size_t size_bytes = (size_t)status.st_size;
    struct upload *upload = size_bytes <= SPOOL_MAX_BYTES ? malloc(sizeof *upload + size_bytes) : NULL;
    if (upload)
        *upload = (struct upload){.size_bytes = size_bytes};
    bool is_read = upload && read(file, upload->body, size_bytes) == status.st_size;
    close(file);
    if (is_read)
        return upload;
    free(upload);
    return NULL;
}

struct upload *spool_read_next(struct spool *spool, char name[SPOOL_NAME_BYTES])
{
    struct spool_name parts;
    for (const char *found; spool->listing && (found = find_next(spool, spool->listing, &parts));) {
        struct upload *upload = read_upload(dirfd(spool->listing), found);
        if (upload) {
            upload->boot_date_ms = spool_boot_date_ms(parts, spool->clock);
            memcpy(name, found, strlen(found) + 1);
            return upload;
        }
    }
    return NULL;
}

void spool_list_again_later(struct spool *spool)
{
    spool->listed_tally = -1;
}

void spool_end_listing(struct spool *spool, bool is_done)
{
    if (spool->listing)
        closedir(spool->listing);
    spool->listing = NULL;
    lock(spool, F_UNLCK, first_byte(spool));
    if (!is_done)
        spool_list_again_later(spool);
}

void spool_enlist(struct spool *spool, const struct config *config)
{
    OPEN_FOLDER(folder);
    if (folder >= 0)
        lock(spool, F_RDLCK, first_byte(spool) + getpid());
}

void spool_withdraw(struct spool *spool)
{
    lock(spool, F_UNLCK, first_byte(spool) + getpid());
}

bool spool_has_sender(const struct spool *spool, pid_t process)
{
    struct flock range = {.l_type = F_WRLCK,
                          .l_start = first_byte(spool) + MAX(process, 1),
                          .l_len = process ? 1 : (1 << PID_BITS) - 1};
    return spool->ledger && fcntl(spool->ledger, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

void spool_mark_server_away(struct spool *spool, const struct config *config, bool is_away)
{
    OPEN_FOLDER(folder);
    if (folder < 0)
        return;
    char name[SPOOL_NAME_BYTES];
    name_note(spool->address, "away", name);
    if (!is_away) {
        unlinkat(folder, name, 0);
        return;
    }
    int file = spool_open(folder, name, O_WRONLY | O_CREAT, &(struct stat){0});
    if (file >= 0) {
        futimens(file, NULL);
        close(file);
    }
}

bool spool_server_is_away(struct spool *spool, const struct config *config)
{
    OPEN_FOLDER(folder);
    char name[SPOOL_NAME_BYTES];
    name_note(spool->address, "away", name);
    struct stat status;
    return folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           llabs(clock_ms(CLOCK_REALTIME) / 1000 - status.st_mtim.tv_sec) < AWAY_FOR_S;
}
