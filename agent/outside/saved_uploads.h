/* A private folder in TMPDIR, for the user to send by hand. It takes what the server has refused, which in
 * the spool would only be refused again, and what the spool cannot hold. */
#pragma once

#include "collect/encode.h"

/* Starts zeroed. The folder is made with the first upload. */
struct saved_uploads {
    char folder[LAUNCH_FOLDER_BYTES];
    uint64_t count, lost;
    size_t size_bytes;
    int error; /* why the last was lost */
};

/* Returns whether it was saved. */
bool saved_uploads_add(struct saved_uploads *saved, const struct upload *upload);
