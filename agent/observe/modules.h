/* The ELF files that the collector has met, each under one number for all its processes. A module is to the
 * collector what an image is to a recorder. */
#pragma once

#include "base/maps.h"
#include "base/table.h"
#include "observe/module_rules.h"
#include "plan/planner.h"

struct modules;
struct plan_cache;
struct process;

struct module {
    uint64_t key;
    struct image image; /* with no name or start */
    char *path;         /* or NULL */
    int file;           /* for module_files to use; -1 at first */
    uint32_t number;
    bool is_pinned;                                    /* the collector's owner has yet to use that file */
    bool has_been_counted_whole, has_given_near_names; /* the governors' own */
    uint32_t governed_processes;                       /* of which it is the program */
    struct plan_cache *plans;                          /* see observe/plan_cache.h */
    uint32_t number_in_upload;                         /* the encoder's own */
    struct module_rules *rules;                        /* see modules_rules */
    source_reader *read;                               /* for that to read the file with, or NULL */
    /* For one that is no file, in place of module_files' own; or NULL. */
    void (*look_up)(struct module *module, struct symtab_query *queries, size_t count);
};

/* Where a process has loaded a module. All of it is the host's word. */
struct module_place {
    uint32_t image;       /* the recorder's number for it; or 0, if it was found in /proc */
    struct region region; /* only its start and path, unless it was found there */
};

/* Processes that are alike in these can already do to each other whatever a plan could. */
struct principal {
    uint64_t real_user, effective_user, mount_namespace;
};

/* How a collector runs the planner, for observe/plans.c. */
struct module_planning {
    void (*prepare)(void);
    const char *(*path_of)(const struct module *module); /* or NULL */
    /* Returns NULL, and a reply that is yet to be checked; or a clause that says why there is none. */
    const char *(*ask)(struct process *process, uint32_t module, struct planner_bytes request,
                       struct planner_bytes *reply);

    /* These are NULL inside a host. The second gives the id of the very file that the process has mapped, or
     * 0. */
    bool (*principal_of)(const struct process *process, struct principal *principal);
    uint64_t (*file_of)(struct process *process, uint32_t module);
};

/* How a collector gets at the files, which differs inside a host and outside. */
struct module_files {
    /* Returns its number, from modules_find_or_add, and gets hold of its file if that is new. */
    uint32_t (*find)(struct process *process, const struct image *image, const struct module_place *place);
    void (*before_naming)(void); /* may be NULL */
    /* As symtab_lookup. It may set the module's path. */
    void (*look_up)(struct module *module, struct symtab_query *queries, size_t count);
    /* As `find`, with no need of the process's memory. If the region is an executable one, and not the file's
     * first, its start is moved to where that must be. NULL inside a host. */
    uint32_t (*find_in_file)(struct process *process, struct region *region, bool is_executable);
    const struct module_planning *planning;
};

struct modules {
    const struct module_files *files;
    struct table table;     /* row i is module i + 1 */
    struct row_cache *rows; /* from the first walk */
    double unpaid_plans;    /* see collect/hot_functions.c */
};

#define MODULES_WITH(its_files) ((struct modules){.files = (its_files), .table = TABLE_OF(struct module)})

void modules_deinit(struct modules *modules);

/* Returns 0 if there is no memory. */
uint32_t modules_find_or_add(struct modules *modules, uint64_t key, const struct image *image);

/* Valid until the next is added. */
static inline struct module *modules_get(const struct modules *modules, uint32_t number)
{
    return table_row(&modules->table, number - 1);
}

/* What its file holds; or NULL, if that is not to be had or the collector is inside the host. */
struct module_rules *modules_rules(struct modules *modules, uint32_t number);

/* The kernel gives every process the same one, so the collector's own will do. */
bool module_is_vdso(const char *path);
struct elf_source module_vdso(void);

/* Where the distribution's -dbg and -dbgsym packages install an image's debug file. False with no build id.
 */
#define MODULE_DEBUG_PATH_BYTES (sizeof "/usr/lib/debug/.build-id//.debug" + 2 * (size_t)FINGERPRINT_BYTES)
MUST_USE bool module_debug_path(const struct image *image, char path[MODULE_DEBUG_PATH_BYTES]);

/* The two places where they install the dwz supplement that a debug file names: by its build id, and by its
 * own name. False if it names none. Whatever the file says, both start with /usr/lib/debug/. */
#define MODULE_SUPPLEMENT_PATH_BYTES 512
MUST_USE bool module_supplement_paths(struct elf_source debug_file,
                                      char paths[2][MODULE_SUPPLEMENT_PATH_BYTES]);
