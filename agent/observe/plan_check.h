/* Reads the planner's reply as untrusted input. A file may have taken over the child that wrote it. */
#pragma once

#include "observe/plans.h"

/* Fills in `out`, which takes the reply, whatever bytes it has. Every size, count and offset in the plans is
 * then within its bounds. Their code is not judged: it is for the process whose file it was made from. */
void plan_check_reply(struct planner_bytes reply, const struct image *image, size_t query_count,
                      struct plans *out);
