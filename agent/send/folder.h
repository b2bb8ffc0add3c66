/* Writes uploads to files, for `emberline upload` to send later. */
#pragma once

#include "collect/encode.h"
#include "send/delivery.h"

/* Makes the folder if need be. A file has its .ember name only once it is whole. */
struct delivery folder_write(const char *folder, const struct upload *upload);
