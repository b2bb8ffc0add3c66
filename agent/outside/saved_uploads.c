#include "outside/saved_uploads.h"

#include <spool.h>

#include "send/transport.h"

/* Bounds their number too, so that one command line can name them all. */
#define LEAST_WEIGHT_BYTES (4 * KIB)

static bool make_folder(struct saved_uploads *saved)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(saved->folder, sizeof saved->folder, "%s/emberline-XXXXXX",
             temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(saved->folder))
        *saved->folder = '\0';
    return *saved->folder;
}

/* Returns an errno value. */
static int write_upload(struct saved_uploads *saved, const struct upload *upload)
{
    if (saved->size_bytes >= SPOOL_MAX_BYTES)
        return EDQUOT;
    if (!*saved->folder && !make_folder(saved))
        return errno;
    int folder = spool_open(AT_FDCWD, saved->folder, O_RDONLY | O_DIRECTORY, &(struct stat){0});
    if (folder < 0)
        return errno;
    char name[32];
    snprintf(name, sizeof name, "%" PRIu64 ".ember", saved->count + 1);
    int error = folder_write_whole(folder, name, 0600, upload);
    close(folder);
    return error;
}

bool saved_uploads_add(struct saved_uploads *saved, const struct upload *upload)
{
    int error = write_upload(saved, upload);
    if (error) {
        saved->error = error;
        saved->lost++;
    } else {
        saved->size_bytes += MAX(upload->size_bytes, LEAST_WEIGHT_BYTES);
        saved->count++;
    }
    return !error;
}
