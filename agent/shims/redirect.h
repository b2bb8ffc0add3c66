/* Coming first in the loader's order is not enough to see every call to the allocator. A library that is
 * opened with RTLD_DEEPBIND looks among its own dependencies first, as does dlsym with a handle; and the shim
 * exports none of an allocator's own names. */
#pragma once

#include <stdbool.h>

/* Makes every name for a stand-in's `next` lead to the stand-in: in the symbol table that defines it, for
 * look-ups to come, and in the loaded libraries that are bound to it already. A stand-in passes its calls to
 * the very definition that it replaces, so no call changes its allocator. Once, with all of them looked up.
 * Returns false if the system refuses some of the writes. */
bool redirect_to_interposers(void);
