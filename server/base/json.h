/* Writes JSON straight into a reply. JSON libraries hold numbers in 64 bits, and ours have 128.
 *
 * `key` is NULL inside an array and for the outermost value. Commas see to themselves. Once the thread's
 * budget has run out, the text is dropped. */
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
/* To nine digits; null unless it is finite. */
void json_real(GString *out, const char *key, double value);
void json_bool(GString *out, const char *key, bool value);

/* Writes an array, with the statement that follows for each of its `count` elements. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator cannot be parenthesised. */
#define JSON_COLUMN(out, key, index, count)                                                                  \
    for (size_t index = (json_open_array(out, key), 0); index < (count) || (json_close_array(out), false);   \
         index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* From an array of const char *. */
void json_strings(GString *out, const char *key, const GArray *texts);
