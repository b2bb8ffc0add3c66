/* Text from outside, made safe to show.
 *
 * "Printable" text is valid UTF-8 with no control characters and nothing that reorders a line. Each byte
 * of anything else is spelled \xNN, so different names stay different, and what the server shows can be
 * sent back to it as a parameter. Making printable text printable changes nothing. */
#pragma once

#include "base/arena.h"

void text_append_printable(GString *out, const char *bytes, size_t size);

/* Returns `text` itself if it is printable already. */
const char *text_printable(struct arena *arena, const char *text);

/* Printable, and shortened in the middle to what a message has room for. */
const char *text_excerpt(struct arena *arena, const char *bytes, size_t size);

/* In lower case. */
const char *text_hex(struct arena *arena, const void *bytes, size_t size);

/* The number of bytes that it wrote; 0 unless the text is all pairs of hexadecimal digits, and they fit. */
size_t text_unhex(const char *text, unsigned char *bytes, size_t capacity);

/* A key for comparing printable text whatever its case. */
const char *text_fold_case(struct arena *arena, const char *text);

/* "a, b, c and 12 more", or "none". `names` holds const char *. */
const char *text_list(struct arena *arena, const GArray *names);

/* Orders pointers to strings, or to structs that open with one. */
int text_compare(const void *left, const void *right);
