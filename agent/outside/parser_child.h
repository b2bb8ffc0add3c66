/* A confined process that parses hosts' files for the collector. It is the collector's own program, started
 * afresh under another name, so it has none of the collector's memory. Its standard input is a stream socket.
 *
 * Whatever fails here ends the process. The collector starts another when it needs one. */
#pragma once

#include "base/base.h"

#define PARSER_MOST_FILES 3

/* For the start of main. */
bool parser_child_is_called(const char *name);

/* See outside/lockdown.h. */
void parser_child_confine(void);

/* Waits for the start of a request, and its descriptors. Those that were not sent are -1. */
void parser_child_await(void *request, size_t size_bytes, int files[PARSER_MOST_FILES]);

/* The caller frees what has come. */
void *parser_child_receive(size_t size_bytes);
void parser_child_send(const void *bytes, size_t size_bytes);

void parser_child_require(bool holds);
