/* Reads files that some server provides, without ever waiting long for it. Stacks are walked on the
 * collector's own thread, with the unwind tables in a module's file. */
#pragma once

#include "elf/symtab.h"

/* Whether it is on a network's file system, or one in user space. It may wait for that. */
bool remote_files_include(int file);

/* As elf_source_read. Sets errno to ETIMEDOUT if the server is late. */
MUST_USE bool remote_files_read(struct elf_source source, void *buffer, size_t bytes, uint64_t offset);

/* For when a descriptor that has been read may come to be another file's. */
void remote_files_forget(void);
