/* GET /deploys. */
#include "query/deploys/deploys.h"
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"

#define DEFAULT_LIMIT 12

static const char *const kind_names[] = {
    [DEPLOY_FIRST] = "deploy", [DEPLOY_ROLLOUT] = "rollout", [DEPLOY_ROLLBACK] = "rollback"};

static void json_side(GString *out, const char *key, const struct deploy_side *side)
{
    json_open_object(out, key);
    json_string(out, "value", side->value);
    json_integer(out, "from_ms", side->span.from_ms);
    json_integer(out, "until_ms", side->span.until_ms);
    json_close_object(out);
}

static void json_deploys(const struct reply *reply, const GArray *deploys)
{
    GString *out = reply->out;
    json_open_object(out, NULL);
    json_string(out, "service", reply->query.selection.service->name);
    JSON_COLUMN (out, "deploys", i, deploys->len) {
        const struct deploy *deploy = &g_array_index(deploys, struct deploy, i);
        json_open_object(out, NULL);
        json_integer(out, "time_ms", deploy->time_ms);
        json_string(out, "kind", kind_names[deploy->kind]);
        json_string(out, "label", deploy->key);
        json_side(out, "base", &deploy->base);
        json_side(out, "current", &deploy->current);
        json_close_object(out);
    }
    json_close_object(out);
}

static void text_deploys(const struct reply *reply, const GArray *deploys)
{
    struct table table = table_create(reply->arena, "llllll");
    TABLE_ADD(&table, "TIME", "KIND", "LABEL", "CURRENT", "BASE", "BASE UNTIL");
    for (size_t i = 0; i < deploys->len; i++) {
        const struct deploy *deploy = &g_array_index(deploys, struct deploy, i);
        TABLE_ADD(&table, time_format(reply->arena, deploy->time_ms), kind_names[deploy->kind], deploy->key,
                  deploy->current.value, deploy->base.value,
                  time_format(reply->arena, deploy->base.span.until_ms));
    }
    table_write(&table, reply->out);
}

bool api_deploys(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = DEFAULT_LIMIT;
    struct reply reply;
    GArray *deploys;
    if (!request_count(request, "limit", &limit, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !deploys_find(arena, &reply.query, limit, &deploys, error))
        return false;
    (request->as_text ? text_deploys : json_deploys)(&reply, deploys);
    return true;
}
