/* GET /export. */
#include <string.h>

#include "api/v1/endpoints.h"
#include "api/v1/flame_graph_json.h"
#include "api/v1/parameters.h"
#include "base/embed.h"
#include "base/times.h"
#include "export/export.h"
#include "merge/search.h"
#include "query/results.h"

EMBED_TEXT(embedded_svg_script, WEB_DIR "/svg.js");
EMBED_TEXT(embedded_svg_style, WEB_DIR "/svg.css");

/* In the order of EXPORT_FORMATS. */
enum format {
    FOLDED,
    PPROF,
    SPEEDSCOPE,
    SVG,
    LLVM_SAMPLE,
};

static const struct {
    const char *media_type, *disposition, *extension;
} formats[] = {
    [FOLDED] = {MEDIA_TEXT, "inline", "folded"},
    [PPROF] = {"application/octet-stream", "attachment", "pb.gz"},
    [SPEEDSCOPE] = {MEDIA_JSON, "attachment", "speedscope.json"},
    [SVG] = {"image/svg+xml", "inline", "svg"},
    [LLVM_SAMPLE] = {MEDIA_TEXT, "inline", "prof"},
};

static const char *describe_time(struct arena *arena, struct period period)
{
    const char *from = time_format(arena, (int64_t)(period.from_ns / NS_PER_MS));
    if (period.until_ns == period.from_ns)
        return arena_printf(arena, "at %s", from);
    return arena_printf(arena, "from %s to %s", from,
                        time_format(arena, (int64_t)(period.until_ns / NS_PER_MS)));
}

static const char *title_of(const struct reply *reply, const struct flame_graph *graph)
{
    const char *match = request_text(reply->request, "match");
    return arena_printf(reply->arena, "%s %s%s%s%s%s", reply->query.selection.service->name,
                        reply->query.metric->name, match ? arena_printf(reply->arena, " {%s}", match) : "",
                        graph->search ? arena_printf(reply->arena, ", paths that hold \"%s\"", graph->search)
                                      : "",
                        graph->is_inverted ? ", inverted" : "", graph->is_folded ? ", recursion folded" : "");
}

static struct subject describe(const struct reply *reply, const struct flame_graph *graph,
                               const struct merge *merge)
{
    amount total = 0;
    double variance = 0;
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        total += merge_self(merge, path);
        variance += merge_variance(merge, path);
    }
    struct arena *arena = reply->arena;
    const struct metric_info *metric = reply->query.metric;
    return (struct subject){.title = title_of(reply, graph),
                            .summary = merge->shares.has_period
                                           ? arena_printf(arena, "%s, %s",
                                                          reply_describe_total(reply, total, variance),
                                                          describe_time(arena, merge->shares.period))
                                           : "no data in this selection",
                            .metric = metric->name,
                            .unit = metric->unit,
                            .aggregation = metric->aggregation,
                            .decimals = reply->query.decimals,
                            .period = merge->shares.period,
                            .is_partial = query_is_partial(&reply->query),
                            .is_inverted = graph->is_inverted,
                            .search = graph->search};
}

static const char *hash_of(struct arena *arena, const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const uint8_t *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return arena_own(arena, g_base64_encode(digest, size), g_free);
}

/* Opened from the server, the file may run its own script and no other, and can reach nothing. */
static const char *svg_policy(struct arena *arena, struct svg_viewer viewer)
{
    return arena_printf(arena,
                        "default-src 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; "
                        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
                        hash_of(arena, viewer.script), hash_of(arena, viewer.style));
}

static bool write_format(const struct reply *reply, struct flame_graph *graph, struct merge *merge,
                         enum format format, GError **error)
{
    struct request *request = reply->request;
    if (graph->search)
        search_drop_others(merge, search_functions(reply->arena, merge->functions, graph->search));
    struct subject subject = describe(reply, graph, merge);
    if (format == PPROF)
        return pprof_write(&subject, merge, request->output, error);
    if (!flame_graph_reshape(graph, reply->arena, merge, NULL, error))
        return false;
    struct tree tree = tree_build(graph->merge, reply->query.decimals, ALL_NODES);
    if (format == FOLDED)
        return folded_write(&subject, &tree, request->output, error);
    if (format == SPEEDSCOPE)
        return speedscope_write(&subject, &tree, request->output, error);
    struct svg_viewer viewer = {embedded_svg_script, embedded_svg_style};
    request->policy = svg_policy(&request->arena, viewer);
    return svg_write(&subject, &tree, viewer, request->reply, error);
}

static bool write_for_compiler(const struct reply *reply, const char *title, struct frames *frames,
                               GError **error)
{
    const struct metric_info *calls = service_calls_metric(reply->query.selection.service);
    if (reply->query.metric->aggregation != AGGREGATION_SUM || reply->query.metric == calls)
        return FAIL(error, FAILURE_PARAMETER,
                    "llvm-sample takes a metric of time or cycles, and %s is not one",
                    reply->query.metric->name);
    const struct build *build;
    return query_addresses(&reply->query, frames, request_text(reply->request, "module"), &build, error) &&
           llvm_sample_write(title, build, frames, reply->out, error);
}

static const char *disposition_of(const struct reply *reply, const struct flame_graph *graph,
                                  enum format format)
{
    struct arena *arena = &reply->request->arena;
    char *stem =
        arena_printf(arena, "%s-%s%s%s", reply->query.selection.service->name, reply->query.metric->name,
                     graph->search ? "-matches" : "", graph->is_inverted ? "-inverted" : "");
    return arena_printf(arena, "%s; filename=\"%.200s.%s\"", formats[format].disposition,
                        g_strcanon(stem, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-", '_'),
                        formats[format].extension);
}

static bool check_format_takes(const struct request *request, const struct flame_graph *graph,
                               enum format format, GError **error)
{
    if (format != LLVM_SAMPLE && request_text(request, "module"))
        return FAIL(error, FAILURE_PARAMETER, "only format=llvm-sample takes a module");
    if (format == LLVM_SAMPLE && graph->search)
        return FAIL(error, FAILURE_PARAMETER, "format=llvm-sample takes no search");
    if ((format == PPROF || format == LLVM_SAMPLE) && (graph->is_inverted || graph->is_folded))
        return FAIL(error, FAILURE_PARAMETER,
                    "only the formats folded, speedscope and svg take invert and fold");
    return true;
}

bool api_export(struct request *request, struct arena *arena, GError **error)
{
    int format = FOLDED;
    struct flame_graph graph;
    struct reply reply;
    struct merge *merge;
    if (!request_choice(request, "format", EXPORT_FORMATS, &format, error) ||
        !request_flame_graph(request, &graph, error) || !request_open_reply(request, arena, &reply, error) ||
        !check_format_takes(request, &graph, format, error))
        return false;
    reply.query.with_lines = format == PPROF;
    if (!query_start_merge(&reply.query, NULL, &merge, error))
        return false;
    if (format == PPROF)
        merge_by_line(merge);
    request->media_type = formats[format].media_type;
    request->disposition = disposition_of(&reply, &graph, format);
    if (format == LLVM_SAMPLE)
        return write_for_compiler(&reply, title_of(&reply, &graph), merge->frames, error);
    return query_fill_merge(&reply.query, merge, false, error) &&
           write_format(&reply, &graph, merge, format, error);
}
