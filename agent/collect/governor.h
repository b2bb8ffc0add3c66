/* Holds the cost of patched sleds within EMBERLINE_BUDGET. Only the reporter uses this.
 *
 * A few times a second it reads how many calls each thread has counted. Only when that is too many does it go
 * through the tries to see whose they are. A function that it has dropped gets another chance now and then,
 * since a program's start, or a burst, is unlike the rest of its life. */
#pragma once

#include "collect/batch.h"

/* Whenever the sleds have just been patched: at a start, after a pause, and in a child of fork. */
void governor_begin(void);

/* Does whatever is due, and returns when to call again. Not while paused. */
uint64_t governor_run(const struct config *config);

/* A harvest shows it every node, and every thread, before they can be freed. */
void governor_note_node(struct node *node);
void governor_note_thread(struct recorder *recorder);

/* At the end of each harvest: tells the batch, unless that is NULL, what counting has cost. */
void governor_report(struct batch *batch);
