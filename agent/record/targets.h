/* The targets of indirect and virtual calls. clang has a hook for them. gcc has none, so there a function's
 * entry hook looks at the instruction that called it. */
#pragma once

#include "record/hooks.h"

/* -fsanitize-coverage=func,inline-bool-flag,indirect-calls. Weak, so that a fuzzer's own still link. */
EMBER_API __attribute__((weak)) void __sanitizer_cov_trace_pc_indir(uintptr_t target);
EMBER_API __attribute__((weak)) void __sanitizer_cov_bool_flag_init(const bool *start, const bool *end);

/* With the entry hook's arguments, before it has counted the call. */
void targets_note_entry(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp);
