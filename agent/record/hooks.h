/* The functions that the host's code calls. The others are declared in emberline.h. */
#pragma once

#include "emberline.h"

/* A hook learns its site from where it was called, so it must stay a function of its own. */
#define HOOK __attribute__((noinline, aligned(64)))
#define CALLER_PC() ((uintptr_t)__builtin_return_address(0))
#define CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

EMBER_API void __cyg_profile_func_enter(void *function, void *call_site);
EMBER_API void __cyg_profile_func_exit(void *function, void *call_site);
