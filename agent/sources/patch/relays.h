/* A jump that keeps some bytes of the instructions after it can lead only to certain addresses. A relay is a
 * second jump at one of those, which leads on to the stub, or else a pointer to the stub. Under the
 * registry's lock. */
#pragma once

#include "base/base.h"

/* Claims room for one, which starts from `low` up to `high`. Returns NULL if there is none. */
uint8_t *relays_take(uintptr_t low, uintptr_t high, size_t bytes, bool may_map);
