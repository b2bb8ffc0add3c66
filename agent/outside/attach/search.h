/* Looks for a thread to borrow, starting with those that would notice least. */
#pragma once

#include "outside/attach/loan.h"

/* Runs the errand on some thread of the target, or says why not. For the tracer: see tracee.h. */
void search_and_borrow(struct target *target, const struct errand *errand, struct outcome *out);
