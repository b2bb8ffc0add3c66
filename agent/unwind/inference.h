/* Works out a row for code that has neither unwind rules nor frame pointers, as musl has not, by following
 * its instructions. It is slow, and for x86-64 only: aarch64 code keeps frame records. */
#pragma once

#include "unwind/row_cache.h"

/* `pc` is where the thread is, or where a call or system call returns to. The reader's window must hold 64
 * bytes. The kind is ROW_MISSING if there is no telling. */
struct row inference_find_row(struct memory_reader *code, uintptr_t pc, bool pc_is_exact);

/* Sets a bit for each byte of the code at `address` that some of it seems to call. */
void inference_mark_entries(const uint8_t *code, size_t bytes, uintptr_t address, uint8_t *bits);
