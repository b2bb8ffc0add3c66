/* The paths of the process's images, and the names in them. Only the reporter uses this. */
#pragma once

#include "collect/batch.h"

struct module {
    char *path;
    bool is_loaded;
    uint32_t number_in_upload; /* the encoder's own */
};

/* Starts zeroed. */
struct modules {
    struct module *by_image;
    uint32_t count;
};

void modules_deinit(struct modules *modules);

/* Catches up with dlopen and dlclose; the second, only if some thread has met a new image. */
void modules_refresh(struct modules *modules);
void modules_find_new(struct modules *modules);

/* Names the batch's code frames, and gives their images modules. False if there is no memory. */
MUST_USE bool modules_name_frames(struct modules *modules, struct batch *batch);
