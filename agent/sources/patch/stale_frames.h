/* A function that is unpatched while it runs leaves a stale frame behind, whose exit hook will never run.
 * Each thread drops its own at its next hook. Until then they get no samples, and their end counts as no
 * unwind. */
#pragma once

#include "record/recorder.h"

/* Any thread. Signal-safe. */
bool stale_frames_include(const struct recorder *recorder, const struct frame *frame);

/* Drops the stale frames, except those that are patched again and that the thread is seen to be in. Owner
 * only, in a critical section, with no interrupted hook. */
void stale_frames_drop(struct recorder *recorder, unsigned requests);
