/* Status, headers and body: what goes back for a request. */
#pragma once

#include <microhttpd.h>

#include "http/route.h"

/* What replies call it. */
const char *response_code(enum failure failure);

/* Queues the request's error if it has one, or else the route's text or the handler's reply. `route` may be
 * NULL with an error. The request must last until the connection is done with it. */
enum MHD_Result response_send(struct MHD_Connection *connection, struct request *request,
                              const struct route *route);
