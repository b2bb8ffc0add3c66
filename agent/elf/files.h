/* The files behind the process's images, which a deploy or a package upgrade may delete or replace at any
 * time.
 *
 * Each is kept within reach by a mapping of its first page. Unlike a descriptor, that can be made by any
 * thread, cannot be closed by the host, and is of use after fork, chroot and setuid. */
#pragma once

#include <sys/stat.h>

#include "base/maps.h"
#include "elf/images.h"
#include "elf/symtab.h"

/* Keeps the files of the permanent images. Before the reporter starts. */
void files_keep_permanent(void);

/* Keeps that of the library that holds `address`, which the calling thread is loading. */
void files_keep_new(uintptr_t address);

/* For a collector outside, which is sent descriptors instead. Each returns one, or -1 if the file is in one
 * of the system's folders, where the collector can find it in time. The second also numbers the library. */
int files_open_to_send(uint32_t number);
int files_open_new_to_send(uintptr_t address, uint32_t *image);

/* Tells a file from any other, and from what it was before it was written to. Never 0. */
uint64_t files_id_of(const struct stat *status);

/* The rest is the reporter's, or for whoever is starting it. */

/* Keeps that of an image whose first page is in this region, if it is still to be had. */
void files_keep_mapped(uint32_t image, struct region region);

/* The image's own file and never another, or else a source with nothing to read. `path` may be NULL. */
struct elf_source files_open(uint32_t image, const char *path);
void files_close(struct elf_source source);

/* The second lets go of the libraries that have been neither loaded nor noted since it was last called. */
void files_note_use(uint32_t image);
void files_release_unused(void);

/* Lets go of all but the permanent images. */
void files_release_libraries(void);
