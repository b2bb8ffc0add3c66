/* The wrappings that other projects' clients put around a body. What comes out lasts as long as the arena and
 * the request. */
#pragma once

#include "http/request.h"

/* The body without its Content-Encoding, which may be gzip. */
MUST_USE bool body_decode(struct request *request, struct arena *arena, struct cursor *out, GError **error);

/* The same for a unary call of the Connect protocol, whose message must be binary protobuf. The reply will
 * be. */
MUST_USE bool body_decode_call(struct request *request, struct arena *arena, struct cursor *out,
                               GError **error);

bool body_is_form(struct request *request);

struct form_part {
    const char *name;
    GString *content; /* NULL if the form has no such part. */
};

/* Finds `parts` in a decoded multipart/form-data body, and skips any others. */
MUST_USE bool body_split_form(struct request *request, struct arena *arena, struct cursor body,
                              struct form_part *parts, size_t count, GError **error);
