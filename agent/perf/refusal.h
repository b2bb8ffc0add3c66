/* Tells the user what it would take for the kernel to allow what it has refused. */
#pragma once

/* `error` is the errno value from rings_open or tap_open, and `program` names the process. */
void refusal_of_samples(int error, const char *program);

void refusal_of_kernel_frames(void);
void refusal_of_kernel_names(void);
