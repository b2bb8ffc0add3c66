#include "import/formats.h"

#include "import/lines.h"

#define BYTES_TO_SEARCH 4096

#define CONVERT ", which this server does not read; send pprof or folded stacks"
#define UNPACK "; unpack it, and send the profiles plain or gzipped"
#define GO_TEXT "a profile in pprof's old text form; fetch it without debug=, or convert it with pprof -proto"
#define DRAWING "; send the profile that it was drawn from"

struct sign {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *description;
};

#define SIGN(offset, bytes, description)                                                                     \
    {                                                                                                        \
        offset, bytes, sizeof(bytes) - 1, description                                                        \
    }

/* None of them could open a line of folded stacks that anyone has. */
static const struct sign signs[] = {
    SIGN(0, "\xff\xfe", "UTF-16 text; save it as UTF-8"),
    SIGN(0, "\xfe\xff", "UTF-16 text; save it as UTF-8"),
    SIGN(0, "PERFILE2", "a perf.data; send the output of perf script instead"),
    SIGN(0, "\t\211EMBER", "a native upload without its zstd frame"),
    SIGN(0, "FLR\0", "a JFR recording" CONVERT ", such as jfrconv makes"),
    SIGN(0, "JAVA PROFILE 1.0", "a Java heap dump" CONVERT),
    SIGN(0, "Nettrace\x14", "a .NET trace" CONVERT),
    SIGN(0, "SIMPLEPERF\1", "a simpleperf report; send the output of its report_sample.py instead"),
    SIGN(0, "gmon\1\0", "gprof's gmon.out" CONVERT),
    SIGN(0, "# callgrind format", "callgrind's output" CONVERT),
    SIGN(0, "version: 1\ncreator:", "callgrind's output" CONVERT),
    SIGN(7, " trace\0", "a Go execution trace; make a profile of it with go tool trace -pprof"),
    SIGN(0, "# HELP ", "a page of Prometheus metrics, not a profile"),
    SIGN(0, "# TYPE ", "a page of Prometheus metrics, not a profile"),
    SIGN(0, "heap profile: ", GO_TEXT),
    SIGN(0, "goroutine profile: ", GO_TEXT),
    SIGN(0, "threadcreate profile: ", GO_TEXT),
    SIGN(0, "--- mutex:", GO_TEXT),
    SIGN(0, "--- contention:", GO_TEXT),
    SIGN(0, "\3\0\0\0", "probably an XRay log of the basic mode; only the profiling mode is read"),
    SIGN(0, "\5\0\1\0", "probably an XRay log of the FDR mode; only the profiling mode is read"),
    SIGN(0, "\177ELF", "a program or a library; give it to emberline symbols, or to upload as --binary"),
    SIGN(0, "SQLite format 3\0", "an SQLite database, not a profile"),
    SIGN(0, "PK\3\4", "a zip archive" UNPACK),
    SIGN(257, "ustar\0", "a tar archive" UNPACK),
    SIGN(257, "ustar  \0", "a tar archive" UNPACK),
    SIGN(0, "\3757zXZ\0", "compressed with xz" UNPACK),
    SIGN(4, "1AY&SY", "compressed with bzip2" UNPACK),
    SIGN(0, "\x04\x22\x4d\x18", "compressed with lz4" UNPACK),
    SIGN(0, "\x89PNG", "a PNG image" DRAWING),
    SIGN(0, "%PDF-", "a PDF document" DRAWING),
};

/* The first that is anywhere near the start tells which kind of JSON or markup it is. */
struct keyword {
    const char *text, *description;
};

static const struct keyword json_keywords[] = {
    {"speedscope", "speedscope's JSON" CONVERT},
    {"\"callFrame\"", "a Chrome or Node .cpuprofile" CONVERT},
    {"\"traceEvents\"", "a Chrome trace" CONVERT},
    {"\"ph\"", "a Chrome trace" CONVERT},
    {"", "JSON" CONVERT},
};

static const struct keyword markup_keywords[] = {
    {"<html", "an HTML page, not a profile"},
    {"<svg", "an SVG image" DRAWING},
    {"<?xml", "XML" CONVERT},
    {"", "an HTML page, not a profile"},
};

static const char *follow_keywords(struct slice text, const struct keyword *keyword)
{
    while (!memmem(text.start, slice_size(text), keyword->text, strlen(keyword->text)))
        keyword++;
    return keyword->description;
}

static struct slice skip(struct slice text, const char *characters)
{
    while (text.start < text.end && *text.start && strchr(characters, *text.start))
        text.start++;
    return text;
}

/* Frames can be called "{main}", "[unknown]" and "<module>", so a bracket alone is not enough. */
static const char *describe_text(struct slice text)
{
    static const char *const tags[] = {"<!doctype ", "<html", "<?xml ", "<svg "};
    text = skip(text, "\xef\xbb\xbf \t\r\n");
    struct slice object = skip(text, "[ \t\r\n");
    if (slice_starts_with(object, "{") && slice_starts_with(skip(object, "{ \t\r\n"), "\""))
        return follow_keywords(text, json_keywords);
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
        if (slice_size(text) >= strlen(tags[i]) &&
            g_ascii_strncasecmp(text.start, tags[i], strlen(tags[i])) == 0)
            return follow_keywords(text, markup_keywords);
    return NULL;
}

const char *foreign_describe(struct cursor file)
{
    for (const struct sign *sign = signs; sign < signs + G_N_ELEMENTS(signs); sign++)
        if (cursor_size(file) >= sign->offset + sign->size &&
            memcmp(file.at + sign->offset, sign->bytes, sign->size) == 0)
            return sign->description;
    const char *text = (const char *)file.at;
    return describe_text((struct slice){text, text + MIN(cursor_size(file), BYTES_TO_SEARCH)});
}
