/* Writing to a page of code gives the process a copy of its own. Workers that shared one page then have one
 * each, which crowd the processor's caches. So a copy is dropped as soon as it is the same as the file again.
 *
 * Under the same locks as code_writer.h. */
#pragma once

#include "base/base.h"

/* Before each write, while the page is not yet writable. One that somebody else has changed is left alone. */
void page_copies_note(uintptr_t page);

/* Once the pages that were written are closed. */
void page_copies_drop(void);

/* For code that has been unloaded. */
void page_copies_forget(uintptr_t start, uintptr_t end);

/* Of those that have been noted, and not dropped. */
uint32_t page_copies_count(void);
