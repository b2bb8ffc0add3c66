/* A process as the collector sees it: the host that it runs in, or one of many that it watches from outside.
 * One with no recorder, such as a static program, has no shared memory, and is known through /proc alone. */
#pragma once

#include "observe/label_texts.h"
#include "observe/loaded_code.h"
#include "observe/tasks.h"

struct thread;

/* How a collector outside samples the threads that no recorder does. */
struct outside_sampler {
    bool (*is_allowed)(struct outside_sampler *sampler);
    bool (*sample)(struct outside_sampler *sampler, struct thread *thread); /* false if it is refused */
    bool replaces_timers;   /* its samples are wanted even where a recorder has its own */
    bool expects_recorders; /* to be put into processes that have none, so it waits until a thread runs */
};

struct process {
    struct tasks tasks;
    struct view view;
    struct modules *modules;
    struct loaded_code code;
    struct label_texts labels;
    struct settings *settings;
    const struct settings *hosts_settings; /* the address that they were copied from */
    size_t most_memory_bytes;              /* that they may ask for */
    char name[THREAD_NAME_BYTES];          /* of the program */
    uint32_t program;                      /* its module, or 0 */
    uint32_t *module_of_image, images_end, images_followed;

    /* See observe/threads.h. */
    struct thread *threads; /* newest first */
    struct thread_finder *finder;
    struct outside_sampler *outside; /* or NULL */
    bool is_in_other_namespace;      /* of process ids */

    /* Its recorder came with `emberline attach`. That has no settings or name to give, and sees no exec. */
    bool is_attached;

    /* Its CPU clock and the time, from which it is to be reported. */
    uint64_t start_cpu_ns, start_ns;
    uint64_t end_ns; /* 0 while it runs */

    /* Inside the host: does the chores at once, and lists the agent's own threads. */
    void (*do_chores)(void);
    const pid_t *agent_tids;
    unsigned agent_thread_count;

    /* These are for collect/. */
    struct batch *batch; /* where its data goes, or NULL to throw that away */
    struct governor *governor;
    double collectors_share; /* of its processes' CPU time, lately; or 0 */
    bool has_gone_threads;
    size_t profile_bytes; /* that its threads' samples take while they wait for a harvest */

    void *owner; /* for the module_files */
};

/* Makes one with no recorder, whose time counts from now. Returns NULL if there is no memory. */
struct process *process_create(pid_t pid, bool is_self, struct modules *modules,
                               const struct settings *settings);

/* Its threads must have been released. Accepts NULL. */
void process_destroy(struct process *process);

/* Takes over the view of a recorder's memory, and the settings that are there. */
void process_set_view(struct process *process, const struct view *view);

/* Returns whether the host has changed its settings. Any that are not valid are passed over. */
bool process_follow_settings(struct process *process);

/* Gets hold of the files of the images that the recorder has met. */
void process_follow_images(struct process *process);

/* The module of one of the recorder's images, whatever the number; or 0. */
uint32_t process_module(struct process *process, uint32_t image);

/* Says what that is, for an image that has been read. Returns false if there is no memory. */
bool process_set_module(struct process *process, uint32_t image, uint32_t module);

/* As process_module, for the image that the recorder has seen at `start`, if that is this one. */
uint32_t process_module_at(struct process *process, uintptr_t start, const struct image *image);

/* Copies what the recorder says of an image. Returns false if it has no such image, or that makes no sense.
 */
MUST_USE bool process_read_image(struct process *process, uint32_t number, struct image *image,
                                 char path[PATH_MAX]);

/* The module that holds an address; or else the newest that held it when it was last seen. */
struct mapping process_locate(struct process *process, uintptr_t address);

/* Visits the modules that it is known to have loaded at some time, with where that was. */
void process_each_module(struct process *process, module_visit *visit, void *context);

/* If it meets that module again, the module_files are asked for it again. */
void process_forget_module(struct process *process, uint32_t module);

/* Returns false, with errno, unless it has copied them all. */
MUST_USE bool process_read_memory(struct process *process, void *to, uintptr_t address, size_t bytes);

/* Whether it is certain that the image is no longer at `start`. */
bool process_has_unloaded(struct process *process, const struct image *image, uintptr_t start);

/* Does nothing if it has no recorder. */
void process_ask(struct process *process, enum chore chore);

/* Its CPU clock, as the recorder last noted it if it has ended; or 0. */
uint64_t process_cpu_ns(const struct process *process);

/* Bounds on what a recorder may say of the time that one thread has had, and that all have. Other processes'
 * time may be in the same batch, and nonsense would drown it. */
uint64_t process_most_thread_ns(const struct process *process);
uint64_t process_most_cpu_ns(const struct process *process, uint64_t since_ns);

/* Whether another program may have taken its place. Its clocks then stand where the recorder left them. */
bool process_is_in_exec(const struct process *process);
