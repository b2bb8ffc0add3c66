/* Writes to code that other threads may be running. It stays executable throughout, and is writable only
 * until code_close. Under the registry's lock, and the fork lock, since a child must not inherit it writable.
 */
#pragma once

#include "base/base.h"

/* Each opens up to a page's worth, which stays so until the next call here. They return false, and set
 * errno, if the process may not change its code. The first is for the host's. */
MUST_USE bool code_open(const void *code, size_t bytes);
MUST_USE bool code_open_own(const void *code, size_t bytes);

/* Pages of the host's that are about to be opened may then be opened together. Holds until code_close. */
void code_expect_write(uintptr_t address);

/* Whether to follow page_copies.h, which makes each write take longer. */
void code_drop_copies(bool drops);
bool code_drops_copies(void);

/* Maps open code of the agent's own, as near to `best` as is easily had, with some part of its first page
 * from `low` up to `high`. It keeps clear of the room that the heap and the main stack grow into. Returns
 * NULL, and sets errno, if it cannot: to EEXIST if there is no room. */
void *code_map(uintptr_t best, uintptr_t low, uintptr_t high, size_t bytes);

/* Also makes every processor see what has been written. */
void code_close(void);

/* Changes one instruction with one store. The bytes must lie in an aligned block of 16. */
void code_replace(uint8_t *code, const uint8_t *bytes, size_t count);
