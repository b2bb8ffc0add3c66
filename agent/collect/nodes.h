/* Reads the nodes of a process's tries. Each is at one of the collector's addresses, or is NULL. */
#pragma once

#include "collect/batch.h"
#include "observe/process.h"

/* Returns false if there is no node, or it makes no sense. */
MUST_USE bool nodes_read_site(struct process *process, const struct node *node, struct node_site *site);

/* A node's path in the process's batch. That of a root is PATH_EMPTY. */
uint32_t nodes_path(struct process *process, struct node *node);

/* The labels that a node is under. */
label_set nodes_labels(struct process *process, const struct node *node);

/* Visits each node of the trie at one of the host's addresses, in order of creation. */
void nodes_each(struct process *process, const struct trie *hosts,
                void (*visit)(void *context, struct node *node), void *context);
