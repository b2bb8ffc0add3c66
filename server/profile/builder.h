/* Puts a profile together from samples, for the readers of formats that list one stack after another.
 *
 * Everything is numbered as it is first seen, and equal things get equal numbers. All text is copied. Only
 * builder_check and builder_finish fail; a reader calls the first after each stack, so that it stops soon
 * after a limit is passed and can say where. */
#pragma once

#include "profile/profile.h"

struct builder;

/* Lives as long as the arena, and so does the profile that it makes. */
struct builder *builder_create(struct arena *arena);

/* For the next profile of the same file, which shares the limit on memory. */
struct builder *builder_create_next(const struct builder *last);

/* The builder's own copy, with a NUL after it. A NUL within it is spelled \x00. Equal text has one address.
 */
const char *builder_text(struct builder *builder, const void *bytes, size_t size);

/* A value for a frame's `module`. Its path comes from builder_text. */
uint32_t builder_module(struct builder *builder, const struct module *module);

/* Its symbol, and its file unless that is NULL, come from builder_text. */
uint32_t builder_frame(struct builder *builder, const struct frame *frame);

/* The same two, without looking for an equal one: for a file that lists each only once. The store merges any
 * that are equal after all. */
const char *builder_new_text(struct builder *builder, const void *bytes, size_t size);
uint32_t builder_new_frame(struct builder *builder, const struct frame *frame);

/* A frame of code that has only a name; and one that stands for no code, such as "[unknown]". */
uint32_t builder_named_frame(struct builder *builder, const void *name, size_t size);
uint32_t builder_marker(struct builder *builder, const char *name);

/* `parent` followed by `frame`. Path 0 is the empty one. */
uint32_t builder_path(struct builder *builder, uint32_t parent, uint32_t frame);
/* What that adds to, for a loop that cannot afford the call. */
struct path_table *builder_paths(struct builder *builder);

/* Takes its name, unit, aggregation and decimals, the first two raw. Metrics are told apart by name, and keep
 * the order in which they were first given. */
uint32_t builder_metric(struct builder *builder, const struct metric *metric);

/* For a name that depends on what comes later in the file. It comes from builder_text, and is no other's. */
void builder_rename_metric(struct builder *builder, uint32_t metric, const char *name);

uint32_t builder_series(struct builder *builder, struct labels labels);

/* Adds to a path's value. What has the empty path is counted under "[unknown]". */
void builder_add(struct builder *builder, uint32_t series, uint32_t metric, uint32_t path, amount value);
/* The same, in a row of its own: for a file that seldom lists a stack twice. */
void builder_add_new(struct builder *builder, uint32_t series, uint32_t metric, uint32_t path, amount value);

MUST_USE bool builder_check(const struct builder *builder, GError **error);

/* Sets the profile's stacks and series. Series keep their numbers; if there were none, there is one with no
 * labels. The first has every metric, and the others those that they have values for. */
MUST_USE bool builder_finish(struct builder *builder, struct profile *out, GError **error);
