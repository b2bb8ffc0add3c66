/* DELETE /services/NAME. */
#include "api/v1/endpoints.h"
#include "base/json.h"
#include "base/log.h"

static void write_reply(struct request *request, const char *name)
{
    if (request->as_text) {
        g_string_printf(request->reply, "deleted %s\n", name);
        return;
    }
    json_open_object(request->reply, NULL);
    json_string(request->reply, "deleted", name);
    json_close_object(request->reply);
}

void api_services_delete(struct request *request)
{
    const char *name = request->path_argument;
    if (store_drop_service(request->data.store, name, &request->error)) {
        log_line("dropped the service \"%s\", on request", name);
        write_reply(request, name);
    }
    request->finish(request);
}
