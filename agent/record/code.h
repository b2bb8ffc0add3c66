/* Questions about the host's machine code that a hook can ask: no lock, no allocation. */
#pragma once

#include "elf/images.h"

/* The start of the function whose body holds `pc`, which must be running code.
 * Returns 0 if its module has no unwind table. */
uintptr_t code_function_start(uintptr_t pc);

/* Whether `address` is in the static agent's own code. */
bool code_is_agents(uintptr_t address);

/* Whether the call that returns to `return_address`, which may be anything, reached `callee` through a
 * pointer. */
bool code_calls_indirectly(uintptr_t return_address, uintptr_t callee);

/* At most the distance, in words, from a running function's stack pointer up to its caller's, and
 * at least 1. The arguments are those of its hook. */
uint16_t code_frame_words(uintptr_t id, uintptr_t pc, uintptr_t sp, uintptr_t return_address);

/* The agent's own file; or the static agent's part of the program, but for its hooks. */
struct mapping code_of_agent(void);
