#include "client/body.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/gzip.h"
#include "base/limits.h"
#include "import/formats.h"

#define CHUNK_BYTES MIB
#define SMALL_BYTES MIB

static bool check_size(uint64_t size, GError **error)
{
    return size <= MAX_EXPANDED_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE, "the file is larger than the limit of %zu MiB",
                MAX_EXPANDED_BYTES / MIB);
}

static bool read_all(FILE *file, GString *out, GError **error)
{
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && !check_size(status.st_size, error))
        return false;
    while (!feof(file) && !ferror(file) && out->len <= MAX_EXPANDED_BYTES) {
        size_t used = out->len;
        g_string_set_size(out, used + CHUNK_BYTES);
        g_string_truncate(out, used + fread(out->str + used, 1, CHUNK_BYTES, file));
    }
    return ferror(file) ? FAIL(error, FAILURE_NOT_FOUND, "%s", g_strerror(errno))
                        : check_size(out->len, error);
}

bool body_read(struct arena *arena, const char *path, struct cursor *out, GError **error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return FAIL(error, FAILURE_NOT_FOUND, "%s", g_strerror(errno));
    GString *bytes = arena_string(arena);
    bool ok = read_all(file, bytes, error);
    if (file != stdin)
        fclose(file);
    *out = cursor_over(bytes->str, bytes->len);
    return ok;
}

/* Leaves the body as it is unless the result is smaller, and within the limit. */
static void compress(struct arena *arena, struct cursor *body)
{
    size_t room = MIN(cursor_size(*body), MAX_BODY_BYTES);
    uint8_t *packed = arena_alloc(arena, room);
    struct isal_zstream *stream = ARENA_NEW(arena, struct isal_zstream, 1);
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = true;
    stream->level = 2;
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream->level_buf = arena_alloc(arena, stream->level_buf_size);
    stream->next_in = (uint8_t *)body->at;
    stream->avail_in = cursor_size(*body);
    stream->next_out = packed;
    stream->avail_out = room;
    if (isal_deflate_stateless(stream) == COMP_OK)
        *body = cursor_over(packed, stream->total_out);
}

bool body_shrink(struct arena *arena, struct cursor *body, GError **error)
{
    if (cursor_size(*body) > SMALL_BYTES && !gzip_recognise(*body) && !native_recognise(*body))
        compress(arena, body);
    return cursor_size(*body) <= MAX_BODY_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE,
                "the file is larger than the limit of %zu MiB, even compressed; split it",
                MAX_BODY_BYTES / MIB);
}
