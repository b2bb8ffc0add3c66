/* How many seccomp filters a thread has, and how one program tells the next what they forbid. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* COUNT:CALL,CALL,... gives the numbers of the agent's system calls that those COUNT filters punish.
 * COUNT:? says only that they let a process start a child. */
#define FILTERS_VARIABLE "EMBERLINE_SECCOMP"

/* Reads a file "status" of /proc, in pieces of any size. Starts zeroed. */
struct filter_count {
    unsigned count; /* Kernels before 5.9 say only whether there is any. */
    unsigned char length;
    char line[32];
};

static inline void filter_count_take_line(struct filter_count *reader)
{
    static const char mode[] = "Seccomp:\t", filters[] = "Seccomp_filters:\t";
    bool is_mode = strncmp(reader->line, mode, sizeof mode - 1) == 0;
    if (!is_mode && strncmp(reader->line, filters, sizeof filters - 1) != 0)
        return;
    unsigned number = 0;
    for (const char *digit = strchr(reader->line, '\t') + 1; *digit; digit++)
        number = 10 * number + (unsigned)(*digit - '0');
    if (number)
        reader->count = is_mode ? 1 : number;
}

static inline void filter_count_read(struct filter_count *reader, const char *text, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        if (text[i] == '\n') {
            reader->line[reader->length] = '\0';
            filter_count_take_line(reader);
            reader->length = 0;
        } else if (reader->length < sizeof reader->line - 1) {
            reader->line[reader->length++] = text[i];
        }
    }
}
