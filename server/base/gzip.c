#include "base/gzip.h"

#include <isa-l/igzip_lib.h>

#include "base/limits.h"
#include "base/memory.h"

/* A guess that is too large costs nothing, since pages that are never written are never had. */
#define USUAL_RATIO 8
#define STEP_BYTES 65536

bool gzip_recognise(struct cursor file)
{
    return cursor_starts_with(file, "\x1f\x8b");
}

static bool grow(GString *out, struct inflate_state *state, size_t input_size, GError **error)
{
    size_t used = out->len;
    if (used > memory_limit(MEMORY_EXPANDED))
        return FAIL(error, FAILURE_TOO_LARGE, "the file expands to more than the limit of %zu MiB",
                    memory_limit(MEMORY_EXPANDED) / MIB);
    g_string_set_size(out, MIN(MAX(2 * used, USUAL_RATIO * input_size), memory_limit(MEMORY_EXPANDED) + 1));
    state->next_out = (uint8_t *)out->str + used;
    state->avail_out = out->len - used;
    return true;
}

static bool expand_member(struct inflate_state *state, size_t input_size, GString *out, GError **error)
{
    isal_inflate_reset(state);
    state->crc_flag = ISAL_GZIP;
    while (state->block_state != ISAL_BLOCK_FINISH) {
        int result = isal_inflate(state);
        if (result == ISAL_INCORRECT_CHECKSUM)
            return FAIL(error, FAILURE_PROFILE, "the gzip data is damaged: its checksum is wrong");
        if (result < 0)
            return FAIL(error, FAILURE_PROFILE, "the gzip data is damaged near offset %zu",
                        input_size - state->avail_in);
        if (state->avail_out > 0 && state->block_state != ISAL_BLOCK_FINISH)
            return FAIL(error, FAILURE_PROFILE, "the gzip data is cut short after %zu bytes", input_size);
        if (state->avail_out == 0 && !grow(out, state, input_size, error))
            return false;
    }
    return true;
}

bool gzip_expand(struct arena *arena, struct cursor file, struct cursor *out, GError **error)
{
    GString *plain = arena_string(arena);
    struct inflate_state *state = arena_alloc(arena, sizeof *state);
    isal_inflate_init(state);
    state->next_in = (uint8_t *)file.at;
    state->avail_in = cursor_size(file);
    bool sound = grow(plain, state, cursor_size(file), error);
    do
        sound = sound && expand_member(state, cursor_size(file), plain, error);
    while (sound && gzip_recognise(cursor_over(state->next_in, state->avail_in)));

    *out = cursor_over(plain->str, plain->len - state->avail_out);
    if (!sound)
        return false;
    return state->avail_in == 0 ||
           FAIL(error, FAILURE_PROFILE, "the gzip data ends at offset %td, and something else follows it",
                state->next_in - file.at);
}

struct isal_zstream *gzip_begin(struct arena *arena)
{
    struct isal_zstream *stream = ARENA_NEW(arena, struct isal_zstream, 1);
    isal_deflate_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->level = 2;
    stream->level_buf = arena_alloc(arena, ISAL_DEF_LVL2_DEFAULT);
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    return stream;
}

void gzip_compress(struct isal_zstream *stream, GString *plain, bool is_last, GString *out)
{
    stream->next_in = (uint8_t *)plain->str;
    stream->avail_in = plain->len;
    stream->end_of_stream = is_last;
    while (is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0) {
        size_t start = out->len;
        stream->next_out = (uint8_t *)g_string_set_size(out, start + STEP_BYTES)->str + start;
        stream->avail_out = STEP_BYTES;
        if (isal_deflate(stream) != COMP_OK)
            g_error("cannot compress");
        g_string_truncate(out, out->len - stream->avail_out);
    }
    g_string_truncate(plain, 0);
}
