/* The collector's copy of the texts behind a process's label sets. */
#pragma once

#include "observe/view.h"

/* Starts zeroed. */
struct label_texts {
    const struct shared_label *newest; /* the host's address of the last that was copied */
    char *keys[LABEL_KEYS];
    char **values[LABEL_KEYS]; /* by number */
};

void label_texts_deinit(struct label_texts *texts);

/* Copies those that are new. */
void label_texts_follow(struct label_texts *texts, struct view *view);

/* NULL if the set lacks that key, or its name is not known. */
const char *label_texts_value(const struct label_texts *texts, label_set set, unsigned key);
