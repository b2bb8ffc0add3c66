#include "observe/planner_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/maps.h"

/* The loader's name for a file may be relative to a folder long since left. */
static void note_own_folder(void *path, struct region region)
{
    const char *slash = region.path ? strrchr(region.path, '/') : NULL;
    if (slash && region_contains(region, (uintptr_t)note_own_folder))
        snprintf(path, PATH_MAX, "%.*s", (int)(slash - region.path), region.path);
}

const struct planner *planner_library_load(const char *folder, const char **failure)
{
    static char text[512];
    char path[2 * PATH_MAX] = "";
    if (folder)
        maps_each(note_own_folder, path);
    if (folder && *path)
        snprintf(path + strlen(path), PATH_MAX, "/%s/" PLANNER_LIBRARY, folder);
    void *library =
        dlopen(access(path, F_OK) == 0 ? path : PLANNER_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const struct planner *planner = library ? dlsym(library, PLANNER_SYMBOL) : NULL;
    if (planner && strcmp(planner->version, PLANNER_VERSION) == 0)
        return planner;
    snprintf(text, sizeof text, "the planner cannot be loaded: %s",
             planner ? PLANNER_LIBRARY " is from another version of Emberline" : dlerror());
    *failure = text;
    return NULL;
}
