/* The DWARF expressions that unwind rules use (DWARF 5, section 2.5), as found in signal frames,
 * linkers' stubs, realigned stacks and OpenSSL's assembly. Signal-safe. */
#pragma once

#include "unwind/cursor.h"
#include "unwind/machine.h"

/* `first` is on the stack to begin with. False if the expression needs a register that is not
 * known, memory that is not there, or an operation that no compiler uses here, such as a branch. */
MUST_USE bool expression_evaluate(struct cursor code, const struct registers *registers,
                                  struct memory_reader *memory, uintptr_t first, uintptr_t *result);
