#include "http/body.h"

#include <microhttpd.h>
#include <string.h>

#include "base/gzip.h"

#define MEDIA_PROTO "application/proto"
/* A line of a part's headers must fit. More is no faster, and the parser moves all of it for each byte that
 * it skips before the first part. */
#define FORM_BUFFER_BYTES 1024

static bool has_media_type(struct request *request, const char *type)
{
    const char *header = request_header(request, "Content-Type");
    return header && strcspn(header, "; ") == strlen(type) &&
           g_ascii_strncasecmp(header, type, strlen(type)) == 0;
}

bool body_decode(struct request *request, struct arena *arena, struct cursor *out, GError **error)
{
    const char *encoding = request_header(request, "Content-Encoding");
    *out = cursor_over(request->body->str, request->body->len);
    if (!encoding || g_ascii_strcasecmp(encoding, "identity") == 0 || request->body->len == 0)
        return true;
    if (g_ascii_strcasecmp(encoding, "gzip") != 0)
        return FAIL(error, FAILURE_UNSUPPORTED,
                    "this server does not read the Content-Encoding \"%s\"; use gzip", encoding);
    return gzip_expand(arena, *out, out, error);
}

bool body_decode_call(struct request *request, struct arena *arena, struct cursor *out, GError **error)
{
    request->media_type = MEDIA_PROTO;
    if (!has_media_type(request, MEDIA_PROTO))
        return FAIL(error, FAILURE_UNSUPPORTED,
                    "%s takes the Connect protocol with the Content-Type " MEDIA_PROTO ", not JSON or gRPC",
                    request->path);
    return body_decode(request, arena, out, error);
}

bool body_is_form(struct request *request)
{
    return has_media_type(request, MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA);
}

struct form {
    struct arena *arena;
    struct form_part *parts;
    size_t count;
    const char *repeated; /* The name of a part that came twice. */
};

static enum MHD_Result add_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *file_name, const char *type, const char *encoding,
                                 const char *bytes, uint64_t offset, size_t size)
{
    (void)kind, (void)file_name, (void)type, (void)encoding;
    struct form *form = context;
    for (struct form_part *part = form->parts; part < form->parts + form->count; part++) {
        if (g_strcmp0(part->name, name) != 0)
            continue;
        if (!part->content)
            part->content = arena_string(form->arena);
        if (offset != part->content->len) {
            form->repeated = part->name;
            return MHD_NO;
        }
        g_string_append_len(part->content, bytes, (gssize)size);
    }
    return MHD_YES;
}

bool body_split_form(struct request *request, struct arena *arena, struct cursor body,
                     struct form_part *parts, size_t count, GError **error)
{
    struct form form = {arena, parts, count, NULL};
    struct MHD_PostProcessor *parser =
        MHD_create_post_processor(request->connection, FORM_BUFFER_BYTES, add_piece, &form);
    if (!parser)
        return FAIL(error, FAILURE_PROFILE, "the form's Content-Type has no usable boundary");
    bool parsed = MHD_post_process(parser, (const char *)body.at, cursor_size(body)) == MHD_YES;
    bool ended = MHD_destroy_post_processor(parser) == MHD_YES;
    if (form.repeated)
        return FAIL(error, FAILURE_PROFILE, "the form has the part \"%s\" twice", form.repeated);
    return (parsed && ended) || FAIL(error, FAILURE_PROFILE, "the form is cut short, or is not well formed");
}
