/* The collector's orders to one process's patches, until it has room for them. */
#pragma once

#include "observe/process.h"
#include "record/patches.h"

/* Starts zeroed. */
struct orders {
    uint8_t *waiting;
    size_t start, end, capacity;
};

void orders_deinit(struct orders *orders);

/* The plan may be NULL. Returns false if it is too large, or there is no memory. */
bool orders_add(struct orders *orders, struct order order, const struct plan *plan);

/* The orders that are added next wait for another turn. */
void orders_end_turn(struct orders *orders);

/* Hands over as many as it can. Returns whether the host has carried them all out. */
bool orders_send(struct orders *orders, struct process *process, struct shared_patches *patches);
