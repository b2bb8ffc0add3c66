/* Gives a batch's code its function names. */
#pragma once

#include "collect/batch.h"

/* False if there is no memory. */
MUST_USE bool naming_name_frames(struct batch *batch);
