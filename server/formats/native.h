/* The agent's own format: schema/upload.proto. */
#pragma once

#include "profile/profile.h"

bool native_recognise(const char *body, size_t size);

/* Checks what is particular to the format, such as the lengths of columns; profile_validate does the rest. */
MUST_USE bool native_read(struct arena *arena, const char *body, size_t size, struct profile *out,
                          GError **error);
