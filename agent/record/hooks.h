/* The functions that the host's code calls. The others are declared in emberline.h. */
#pragma once

#include "emberline.h"
#include "record/site.h"

/* A hook learns its site from where it was called, so it must stay a function of its own. */
#define HOOK HOOK_PART __attribute__((aligned(64)))
/* What a hook may end by jumping to. Samples in these, or below them, are shown as the agent's time. */
#define HOOK_PART __attribute__((noinline, section("emberline_hooks")))
#define CALLER_PC() ((uintptr_t)__builtin_return_address(0))
#define CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

extern const char __start_emberline_hooks[] __attribute__((visibility("hidden")));
extern const char __stop_emberline_hooks[] __attribute__((visibility("hidden")));

static inline bool hook_contains(uintptr_t address)
{
    return address >= (uintptr_t)__start_emberline_hooks && address < (uintptr_t)__stop_emberline_hooks;
}

EMBER_API void __cyg_profile_func_enter(void *function, void *call_site);
EMBER_API void __cyg_profile_func_exit(void *function, void *call_site);

/* What shims/copies.c calls. */
EMBER_API void ember_size_(uintptr_t return_address, enum site_kind kind, size_t size);

/* The entry and exit hooks, under names that no other file's definitions can take over. */
void hook_own_enter(void *function, void *call_site);
void hook_own_exit(void *function, void *call_site);

/* -fsanitize-coverage=func,inline-bool-flag,indirect-calls. Weak, so that a fuzzer's own still link. */
EMBER_API __attribute__((weak)) void __sanitizer_cov_trace_pc_indir(uintptr_t target);
EMBER_API __attribute__((weak)) void __sanitizer_cov_bool_flag_init(const bool *start, const bool *end);

/* With the entry hook's arguments, before it has counted the call. */
void targets_note_entry(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp);
