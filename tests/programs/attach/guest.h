#pragma once

struct visit {
    int signal; /* to send to the host while its thread is borrowed, or 0 */
    int is_from_timer;
};

/* Returns how many times it has been called. */
long guest_visit(const struct visit *visit);
