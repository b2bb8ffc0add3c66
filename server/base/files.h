/* Plain descriptors and paths. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On failure errno says why. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* In bytes; 0 if there is no such file. */
int64_t file_size(const char *path);
