/* Plain descriptors and paths. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On failure errno says why. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* Makes a new name, or the loss of one, outlast a crash. */
void file_sync_folder(const char *path);

/* In bytes; 0 if there is no such file. */
int64_t file_size(const char *path);
