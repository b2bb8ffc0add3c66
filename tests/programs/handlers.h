/* 256 functions, handler_00 to handler_ff, and a table of them. */
#pragma once

/* clang-format off */
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EACH_BYTE(X) \
    SIXTEEN(X, 0) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) SIXTEEN(X, 4) SIXTEEN(X, 5) SIXTEEN(X, 6) SIXTEEN(X, 7) \
    SIXTEEN(X, 8) SIXTEEN(X, 9) SIXTEEN(X, a) SIXTEEN(X, b) SIXTEEN(X, c) SIXTEEN(X, d) SIXTEEN(X, e) SIXTEEN(X, f)
/* clang-format on */

enum {
    HANDLERS = 256
};

/* Their bodies differ, or they would be folded into one. */
#define X(byte)                                                                                              \
    static void handler_##byte(void)                                                                         \
    {                                                                                                        \
        __asm__ volatile("" : : "r"(0x##byte));                                                              \
    }
EACH_BYTE(X)
#undef X

#define X(byte) handler_##byte,
static void (*const handlers[HANDLERS])(void) = {EACH_BYTE(X)};
#undef X
