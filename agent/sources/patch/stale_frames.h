/* A function that is unpatched while it runs leaves its frame behind, with no exit to come for it. Each
 * thread sorts out its own such frames at its next hook. Until then they are in doubt: they get no samples,
 * and their end is no unwind. */
#pragma once

#include "record/recorder.h"

/* Any thread. Signal-safe. */
bool stale_frames_include(const struct recorder *recorder, const struct frame *frame);

/* Drops the frames in doubt, except those that are patched again and that the thread is seen to be in.
 * Owner only, hushed, with no interrupted hook. */
void stale_frames_drop(struct recorder *recorder);
