/* Writes JSON straight into a reply. JSON libraries hold numbers in 64 bits, and ours have 128.
 *
 * `key` is NULL inside an array and for the outermost value. Commas see to themselves. */
#pragma once

#include "base/amount.h"

void json_open_object(GString *out, const char *key);
void json_close_object(GString *out);
void json_open_array(GString *out, const char *key);
void json_close_array(GString *out);

/* `text` is UTF-8, or NULL for null. */
void json_string(GString *out, const char *key, const char *text);
void json_decimal(GString *out, const char *key, amount value, unsigned decimals);
void json_integer(GString *out, const char *key, amount value);
void json_integer_or_null(GString *out, const char *key, amount value, bool known);
void json_bool(GString *out, const char *key, bool value);

/* From an array of const char *. */
void json_strings(GString *out, const char *key, const GArray *texts);
