/* Tells the exit hooks that gcc's code runs during an exception from those of calls that return.
 *
 * A C++ runtime counts each thread's uncaught exceptions. When one is thrown, the running calls are marked
 * with that count, and so end by the slow path. One that ends before the count has dropped has been thrown
 * through. A destructor that runs meanwhile, and whatever it calls, has no such mark.
 *
 * A throw is noticed as the unwinder asks the C library for the thrower's unwind rules. A wrapper of
 * __cxa_throw would miss a static libstdc++, or keep the real function out of the link. */
#pragma once

#include <dlfcn.h>

#include "record/recorder.h"

/* Finds the runtimes that are loaded. Once, when the images have been numbered. */
void exceptions_init(void);

/* The same for the library that holds `address`, which the calling thread is loading. */
void exceptions_note_library(uintptr_t address);

/* For each successful _dl_find_object of the host's. `sp` is its caller's. Signal-safe. */
void exceptions_note_lookup(uintptr_t address, const struct dl_find_object *found, uintptr_t sp);

/* Whether the exception that a FRAME_THROWN frame was marked for is still uncaught. Owner only. */
bool exceptions_is_in_flight(const struct recorder *recorder, const struct frame *frame);
