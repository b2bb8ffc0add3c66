/* The collector's end of a confined child that parses hosts' files (outside/parser_child.h). The child is
 * started when it is needed, and replaced if it dies, is late or talks nonsense. For the collector's thread.
 */
#pragma once

#include <sys/types.h>

#include "outside/patience.h"

/* It starts zeroed, but for the first two. */
struct parser {
    const char *name;
    struct patience patience;
    pid_t pid; /* or 0 */
    int stream;
    uint64_t deadline_ns, cpu_ns;
};

/* Starts it unless it is running, so that it is ready by the first request. */
void parser_start(struct parser *parser);

/* Ends the child and waits for it, so that its time counts as the collector's. */
void parser_stop(struct parser *parser);

/* Begins an exchange by sending the start of a request, with descriptors, which are borrowed. */
MUST_USE bool parser_begin(struct parser *parser, const void *request, size_t size_bytes, const int *files,
                           size_t file_count);

MUST_USE bool parser_send(struct parser *parser, const void *bytes, size_t size_bytes);
MUST_USE bool parser_receive(struct parser *parser, void *bytes, size_t size_bytes);

/* After every exchange. The child is stopped if that has failed. */
void parser_end(struct parser *parser, bool has_failed);

/* What all the children have used, as of their last exchanges. */
uint64_t parsers_cpu_ns(void);
