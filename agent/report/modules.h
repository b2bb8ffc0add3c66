/* The files that hold the names of the process's images. Each is opened as soon as it is seen, since
 * a deploy may replace it, and is believed only if it has the image's stamp. The reporter's alone. */
#pragma once

#include <sys/stat.h>

#include "report/batch.h"
#include "unwind/images.h"

struct module {
    char *path;
    int file; /* -1 unless it is open */
    dev_t device;
    ino_t inode;
    bool is_loaded;
    uint32_t number_in_upload; /* the encoder's own */
};

/* Starts zeroed. */
struct modules {
    struct module *by_image;
    uint32_t count;
};

void modules_deinit(struct modules *modules);

/* Whether an open file is the image's own. Any thread. */
bool modules_file_has_stamp(int file, const struct image *image);

/* Catches up with dlopen and dlclose; the second, only if some thread has met a new image. */
void modules_refresh(struct modules *modules);
void modules_notice_new(struct modules *modules);

/* Names the batch's code frames, and sees to it that their images have modules. False if there is
 * no memory. */
MUST_USE bool modules_name_frames(struct modules *modules, struct batch *batch);

/* Whether the program calls the entry hook through the dynamic loader. */
bool modules_program_is_instrumented(struct modules *modules);

/* Closes the files of modules that are no longer loaded, or all. They are opened again if need be. */
void modules_close_unloaded(struct modules *modules);
void modules_close_all(struct modules *modules);
