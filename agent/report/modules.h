/* The program and its libraries: where each is loaded, and the file that holds its names.
 * Each file is opened as soon as it is seen, since a deploy may replace it. The reporter's alone. */
#pragma once

#include <sys/stat.h>

#include "report/batch.h"

struct module {
    struct module *next;
    uintptr_t bias;       /* add to an address in the file to get one in memory */
    uintptr_t start, end; /* in memory */
    uint8_t build_id[64];
    size_t build_id_bytes;
    char *path;
    int file;             /* -1 if it could not be opened */
    struct stat identity; /* of the file when it was opened */
    bool is_loaded;
    uint32_t number_in_upload; /* the encoder's own */
};

struct modules {
    struct module *first; /* the program itself */
    unsigned long long loader_changes;
};

void modules_deinit(struct modules *modules);

/* Catches up with dlopen and dlclose. Cheap when there has been neither. */
void modules_refresh(struct modules *modules);

/* Gives the batch's code frames their modules and names. False if there is no memory. */
MUST_USE bool modules_name_frames(struct modules *modules, struct batch *batch);

/* Drops the modules that are no longer loaded, once no batch needs them. */
void modules_forget_unloaded(struct modules *modules);
