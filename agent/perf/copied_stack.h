/* Walks the registers and the stack that the kernel has copied. The thread may be long gone. */
#pragma once

#include "observe/threads.h"
#include "perf/records.h"
#include "record/sample.h"

/* Returns a sample with no weight, which is valid until the next call. */
struct sample *copied_stack_walk(struct thread *thread, const struct sample_record *record);
