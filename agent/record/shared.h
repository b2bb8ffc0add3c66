/* The memory that a process's recorder writes and its collector reads: all that the two have in common.
 *
 * With a collector outside, it is a sealed file that both map, and it outlives the process. Otherwise it is
 * private. Its pointers are the host's, and lead to blocks of the same memory unless a comment says
 * otherwise. The host trusts what it finds here. The collector trusts nothing: see observe/view.h. */
#pragma once

#include "base/config.h"
#include "base/event.h"
#include "base/pool.h"
#include "record/labels.h"
#include "unwind/address_space.h"

#define THREAD_NAME_BYTES 16

/* Holds whole samples: see record/sample.h. The first builds on no earlier one. */
struct sample_block {
    struct sample_block *_Atomic newer; /* once this one is finished */
    _Atomic uint32_t used_bytes;        /* of `samples` */
    uint32_t size_bytes;                /* of the whole block */
    _Alignas(uint64_t) uint8_t samples[];
};

/* One thread's samples. The thread adds blocks, and frees those that the collector has passed. */
struct sample_queue {
    struct sample_block
        *_Atomic reading; /* the thread sets the first, and the collector moves on from there */
    uint32_t read_bytes;
    uint32_t size_bytes;         /* of all the blocks */
    _Atomic uint64_t dropped_ns; /* the weight of samples that found no room */
    struct sample_block *oldest, *newest;
};

/* See threads/brief_threads.h. Even an empty thread is charged this much now and then, by an interrupt. */
#define BRIEF_THREAD_NS 1000000

enum thread_state {
    THREAD_UNUSED, /* or the collector has finished with it */
    THREAD_RUNNING,
    THREAD_EXITED,
};

/* It serves one thread after another, and is never freed. */
struct shared_thread {
    /* Which of a value node's two summaries the thread fills, and a mask of those it may be in. */
    _Atomic uint8_t buffer, buffers_in_use;
    _Atomic uint8_t has_values, has_timer;
    uint8_t began_without_timer;  /* since it was expected to be brief */
    _Atomic uint32_t patch_epoch; /* as of which it has no stale frames */

    pid_t tid; /* in the host's own namespace */
    _Atomic label_set labels;
    struct trie *_Atomic trie;    /* from the thread's first hook */
    struct trie *_Atomic retired; /* the trie before the last renewal */
    _Atomic uint8_t retired_is_read;
    const struct stack *_Atomic stack; /* in the host's private memory */
    struct sample_queue queue;

    /* Its CPU clock and the time, up to which it has been reported. The host sets the first values. */
    uint64_t reported_cpu_ns, reported_ns;
    /* The same as the thread ended, or as the process was last about to end or exec. */
    _Atomic uint64_t last_cpu_ns, last_ns;
    char last_name[THREAD_NAME_BYTES];

    /* These last from one thread to the next. */
    _Alignas(uint64_t) _Atomic uint32_t state; /* an enum thread_state */
    struct shared_thread *older;               /* in shared.threads */
    struct shared_thread *next_spare;
};

/* A copy of one of elf/images.h's. */
struct shared_image {
    struct image image;
    char path[]; /* as the loader has it */
};

/* The text of one value of a label. */
struct shared_label {
    struct shared_label *older;
    uint16_t key, number;
    char key_text[LABEL_TEXT_BYTES], text[]; /* the second is no longer than the first */
};

/* What threads had no memory for. */
enum loss {
    LOST_CALLS,
    LOST_TIMINGS,
    LOST_VALUES,
    LOST_FIBERS, /* the running calls of one that was switched out */
    LOSSES
};

/* Work that only the host can do. Whichever of its threads next takes a sample does it. */
enum chore {
    CHORE_RECLAIM = 1 << 0,  /* free what the collector has finished with */
    CHORE_RENEW = 1 << 1,    /* if memory has run short, have threads start fresh tries */
    CHORE_ADOPT = 1 << 2,    /* register the threads in `wanted_tids`, and give them timers */
    CHORE_UNLOADED = 1 << 3, /* look for libraries that have been unloaded behind the agent's back */
    CHORE_PATCHES = 1 << 4,  /* follow the governor's orders, and tell of new libraries */
    CHORE_SLEDS = 1 << 5,    /* look for sleds that something else has written to */
};

enum wanted {
    WANT_RECORDING,
    WANT_PAUSE,
    WANT_STOP,
    WANT_RELEASE, /* the host is going to report for itself */
};

/* A count of things asked, and how far the collector has got with them. */
struct tickets {
    _Atomic uint32_t asked, answered;
};

/* What the host's control functions ask of the collector. */
struct requests {
    _Atomic uint32_t wanted;   /* an enum wanted */
    _Atomic uint32_t followed; /* the one that has held since the process was last harvested */
    const struct settings *_Atomic settings;
    struct tickets changes; /* to either of those */
    struct tickets flushes;
    _Atomic uint32_t delivered_flush; /* the last flush that went out whole */
    struct event answers;
};

/* What the process was last about to do. */
enum departure {
    DEPARTURE_NONE,
    DEPARTURE_EXEC, /* which may fail */
    DEPARTURE_EXIT,
};

/* The start of the first segment. */
struct shared {
    _Atomic uintptr_t segments[POOL_SEGMENTS];
    char program_name[THREAD_NAME_BYTES];
    struct landmarks landmarks;
    struct requests requests;

    /* The process's CPU clock and the time, as for a thread. */
    uint64_t reported_cpu_ns, reported_ns;
    _Atomic uint64_t last_cpu_ns, last_ns;
    _Atomic uint32_t departure;  /* an enum departure */
    _Atomic uint32_t is_in_exec; /* from the call on, unless that fails */

    struct shared_thread *_Atomic threads; /* newest first */
    _Atomic uint32_t thread_starts;        /* goes up after one of those has begun to run */
    _Atomic uint8_t needs_sweep;           /* some thread has exited, or retired a trie */
    _Atomic uint8_t has_forked;
    _Atomic uint8_t has_counts;      /* some hook has run in this process */
    _Atomic uint8_t is_instrumented; /* a function's has, here or in an ancestor */
    _Atomic uint8_t is_confined;     /* its recorder makes no system calls */
    _Atomic uint32_t filter_limit;   /* 0, or 1 + how many seccomp filters its recorder knows of */
    _Atomic uint32_t lease_checks;   /* one for each sample, if it has been attached to */
    _Atomic uint64_t losses[LOSSES];
    struct shared_label *_Atomic labels; /* newest first */

    /* From the collector. */
    _Atomic uint32_t heartbeat;  /* changes a few times a second */
    _Atomic uint32_t is_refused; /* the process is not of its family */
    _Atomic uint32_t has_unknown_filter;
    _Atomic uint32_t lease; /* an enum lease, which either side may end */
    _Atomic uint32_t harvests;
    _Atomic uint32_t chores; /* a mask of enum chore */
    _Atomic pid_t wanted_tids[32];

    struct live_table *_Atomic heap; /* if the heap is profiled */
    _Atomic uint32_t heap_shim;      /* its image */

    struct shared_patches *_Atomic patches; /* if any function may be patched */

    _Atomic uint32_t images_end, image_moves;
    struct shared_image *_Atomic images[IMAGES_MAX];
};

/* The last page of the file. It is all that a child of fork keeps of its parent's, and the parent never reads
 * it. A child that is too brief to be worth registering adds its time here. */
struct brief_children {
    _Atomic uint64_t cpu_ns, wall_ns;
};

/* A child may do that until it is this old. */
#define BRIEF_CHILD_NS 10000000
