/* The probes that are in force, kept in memory so that an upload finds its own without asking the store.
 *
 * A process repeats its outcomes in every upload, and only those that have changed are stored. A thread does
 * that twice a second, and reads the probes again if other servers share the store. Any thread may call. */
#pragma once

#include "probes/probe.h"

struct probe_board;

struct probe_board *probe_board_create(struct store *store);

/* Stores the outcomes that are waiting. */
void probe_board_destroy(struct probe_board *board);

/* Stores an accepted probe, and sets its id. If one in force asks for the same, that is renewed instead. */
MUST_USE bool probe_board_add(struct probe_board *board, struct probe *probe, GError **error);

MUST_USE bool probe_board_end(struct probe_board *board, int64_t id, GError **error);

/* Returns once the outcomes that it has met are in the store. */
bool probe_board_flush(struct probe_board *board, GError **error);

/* Who an upload is from. */
struct probe_sender {
    const char *service;
    struct labels labels;
    const Ember__Process *process; /* As it arrived. */
    bool hears_reply;
};

/* Notes the sender's outcomes, and returns an array of the struct probe that are for it. NULL means that the
 * store has not yet said which there are. */
GArray *probe_board_meet(struct probe_board *board, struct arena *arena, const struct probe_sender *sender);
