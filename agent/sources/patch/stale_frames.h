/* A function that leaves LEVEL_PATHS while it runs leaves a stale frame, whose exit hook will never run.
 * Until its thread drops it, it gets no samples, and its end counts as no unwind. */
#pragma once

#include "record/recorder.h"

/* Any thread; signal-safe. */
bool stale_frames_include(const struct recorder *recorder, const struct frame *frame);

/* Drops the stale frames, except those that are patched again and that the thread is seen to be in. Owner
 * only, in a critical section, with no interrupted hook. */
void stale_frames_drop(struct recorder *recorder);
