/* Sends a statement to a node that can run it, with retries, and tells a complete answer from a failure. */
#pragma once

#include "store/clickhouse/connection.h"

/* From ClickHouse's ErrorCodes.cpp. */
enum {
    TIMEOUT_EXCEEDED = 159,
    NOT_ENOUGH_SPACE = 243,
    TOO_FEW_LIVE_REPLICAS = 285,
    UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE = 286,
    UNKNOWN_STATUS_OF_INSERT = 319,
    ALL_REPLICAS_ARE_STALE = 369,
    FUNCTION_THROW_IF_VALUE_IS_NON_ZERO = 395, /* Only from a replica that has lost Keeper. */
};

struct statement {
    const char *settings; /* URL parameters, each after an &. */
    const char *table;    /* If it is an insert. The body is then its rows. */
    const GString *body;
};

/* Leaves the answer in the connection's reply, or sets its error. Returns ClickHouse's error code, or 0. */
long transport_post(struct connection *conn, struct statement statement);
