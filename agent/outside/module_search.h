/* Finds the files of a module that another process has loaded, and gets at none that the process could not.
 * It tries these in turn:
 * - a descriptor that the host has sent;
 * - the path that the host has given, inside its root;
 * - the file that the kernel shows it to have mapped. */
#pragma once

#include "observe/modules.h"

struct search_request {
    pid_t pid;
    int folder, root; /* its folder in /proc, and its root; borrowed, and either may be -1 */
    const struct image *image;
    const struct module_place *place;
    int offered; /* by the host, or -1; the search takes it */
};

/* The caller is to close them with outside/closer.h. */
struct search_result {
    int file, debug_file; /* or -1 */
    int supplement;       /* the debug file's, from module_search_exact; or -1 */
    uint64_t file_id;
    bool has_gone;  /* for module_search_exact: the process has ended, or has unloaded it */
    bool is_remote; /* see outside/remote_files.h */
};

/* Returns false if a file system was too slow, or there was no thread or memory to search with. */
MUST_USE bool module_search(const struct search_request *request, struct search_result *result);

/* The same for the file that the kernel says the place's region maps, with no image and nothing offered. The
 * process may have ended. It finds no debug file. */
MUST_USE bool module_search_mapped(const struct search_request *request, struct search_result *result);

/* The same for the very file that the process has mapped at the place's start, and no other of that build.
 * What is offered counts only if it is that file. */
MUST_USE bool module_search_exact(const struct search_request *request, struct search_result *result);

/* The debug file that a launcher has taken from debuginfod by now (schema/debug_cache.h), or -1. */
int module_search_downloaded(const struct image *image);

/* Whether a file holds this image now. It may wait for a file system. */
bool module_is_in_file(const struct image *image, int file);
