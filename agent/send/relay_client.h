/* Hands uploads to `emberline run`: see schema/relay.h. */
#pragma once

#include "collect/encode.h"
#include "send/delivery.h"

bool relay_is_there(const struct relay *relay);

/* Returns false, having done nothing, if it is not there. Otherwise it may take a second or so. */
bool relay_send(const struct relay *relay, const struct upload *upload, struct delivery *delivery);

/* Passes it a descriptor, and waits for no answer. Returns whether it could. */
bool relay_send_file(const struct relay *relay, int file);
