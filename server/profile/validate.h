/* The invariants and limits of a profile, whatever format it came in. */
#pragma once

#include "profile/profile.h"

/* Once this passes, every index in the profile is in range and every stated sum holds, so nothing that
 * reads it has to check again. Names and labels are checked as they are accepted (labels.h). */
MUST_USE bool profile_validate(const struct profile *profile, GError **error);
