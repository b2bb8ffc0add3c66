/* Emberline's agent: call counts, time, latency and value profiles for C and C++ programs.
 *
 * A program that links or preloads this library needs nothing from this header: the agent starts
 * by itself when EMBERLINE_URL or EMBERLINE_OUTPUT is set. The header adds named scopes, value
 * profiles, labels and control. -DEMBER_DISABLE compiles all of it away, and the program then needs
 * no library. */
#ifndef EMBER_EMBERLINE_H
#define EMBER_EMBERLINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A field left at zero takes its value from the environment variable named beside it, or else its
 * default. The strings are copied. */
struct ember_options {
    size_t size;          /* sizeof(struct ember_options), so that the struct can grow */
    const char *url;      /* EMBERLINE_URL; http://127.0.0.1:4747 */
    const char *token;    /* EMBERLINE_TOKEN or EMBERLINE_TOKEN_FILE */
    const char *output;   /* EMBERLINE_OUTPUT: a folder to write uploads to instead */
    const char *service;  /* EMBERLINE_SERVICE; the program's name */
    const char *labels;   /* EMBERLINE_LABELS: "version=1.4,env=prod"; both apply */
    uint64_t interval_ms; /* EMBERLINE_INTERVAL; 10 s */
    size_t memory_bytes;  /* EMBERLINE_MEMORY; 64 MiB */
};

#ifndef EMBER_DISABLE

#define EMBER_API __attribute__((visibility("default"), nothrow))

/* Control. Any thread, any number of times, but not from a signal handler. Each returns 0 or a
 * negative errno value, leaves errno alone, and takes at most 2 s. */

/* Starts recording. `options` may be NULL. Calls that are already running are not part of paths.
 * If the agent is running, as it is when the environment started it, it adopts the options.
 * -EINVAL: a setting is wrong, and stderr says which. -EBUSY: the last stop has not finished.
 * -EPERM: a seccomp filter forbids system calls that the agent needs. */
EMBER_API int ember_start(const struct ember_options *options);

/* Sends what has been recorded so far, and waits for the server to have it.
 * -EAGAIN: it is not there yet, and the agent keeps trying. -ESRCH: the agent is not running. */
EMBER_API int ember_flush(void);

/* Leaves everything between the two calls out of the profile, on all threads. They do not nest.
 * XRay sleds are unpatched meanwhile. Other hooks keep following the stack, and so cost as much as ever.
 * A call that spans a pause has it in its latency.
 * -EAGAIN: the agent is busy, and will follow as soon as it can. -ESRCH: it is not running. */
EMBER_API int ember_pause(void);
EMBER_API int ember_resume(void);

/* Sends the last interval, ends the agent's threads and idles the hooks. Exit does this by itself.
 * Its 2 s start once that interval is encoded.
 * -EIO: something could not be delivered, and stderr says what. */
EMBER_API int ember_stop(void);

/* Recording. Any thread, signal handlers too; no lock, no malloc, no change to errno.
 * Names must be string literals. Arguments are evaluated once. */

/* A frame called `name` from here to the end of the block, counted and timed like a function. */
#define EMBER_SCOPE(name)                                                                                    \
    const char *const EMBER_JOIN_(ember_scope_, __COUNTER__)                                                 \
        __attribute__((cleanup(ember_scope_exit_), unused)) =                                                \
            ember_scope_enter_("" name, __builtin_return_address(0))

/* Records a signed 64-bit integer, once or `weight` times (0 or more, and under 2^48). */
#define EMBER_VALUE(name, value) EMBER_VALUE_N(name, value, 1)
#define EMBER_VALUE_N(name, value, weight)                                                                   \
    ember_value_("" name, EMBER_CAST_(int64_t, value), EMBER_CAST_(uint64_t, weight))

/* Records a code address, such as a function pointer, to be shown by name. */
#define EMBER_TARGET(name, address) ember_target_("" name, EMBER_ADDRESS_(address))

/* Records a string, which may be NULL. One longer than 63 bytes is cut, and ends in "...". */
#define EMBER_TEXT(name, text) ember_text_("" name, text)

/* Labels all that this thread does from now on, until the key is set again. NULL or "" removes it.
 * A call belongs to the labels that it started under. The strings are copied, and need not be
 * literals; a value longer than 127 bytes is cut, and ends in "...". A process may use 6 keys.
 * After 1,000 distinct values of one key, further ones are all "[overflow]".
 * Returns 0; -EINVAL if the key is "thread", or is not a letter or _ and then up to 126 letters,
 * digits, _, . or -; or -ENOSPC if it is one key too many. */
EMBER_API int ember_label_set(const char *key, const char *value);

/* What follows serves the macros above. */

EMBER_API const char *ember_scope_enter_(const char *name, void *call_site);
EMBER_API void ember_scope_exit_(const char *const *name);
EMBER_API void ember_value_(const char *name, int64_t value, uint64_t weight);
EMBER_API void ember_target_(const char *name, uintptr_t address);
EMBER_API void ember_text_(const char *name, const char *text);

#define EMBER_PASTE_(a, b) a##b
#define EMBER_JOIN_(a, b) EMBER_PASTE_(a, b)
#ifdef __cplusplus
#define EMBER_CAST_(type, value) static_cast<type>(value)
#define EMBER_ADDRESS_(address) reinterpret_cast<uintptr_t>(address)
#else
#define EMBER_CAST_(type, value) ((type)(value))
#define EMBER_ADDRESS_(address) ((uintptr_t)(address))
#endif

#else /* EMBER_DISABLE: arguments are checked but not evaluated. */

#define EMBER_NOTHING_ static inline __attribute__((always_inline, no_instrument_function, unused)) int

EMBER_NOTHING_ ember_start(const struct ember_options *options)
{
    (void)options;
    return 0;
}
EMBER_NOTHING_ ember_flush(void)
{
    return 0;
}
EMBER_NOTHING_ ember_pause(void)
{
    return 0;
}
EMBER_NOTHING_ ember_resume(void)
{
    return 0;
}
EMBER_NOTHING_ ember_stop(void)
{
    return 0;
}
EMBER_NOTHING_ ember_label_set(const char *key, const char *value)
{
    (void)key, (void)value;
    return 0;
}

#define EMBER_SCOPE(name) ((void)sizeof("" name))
#define EMBER_VALUE(name, value) ((void)sizeof("" name), (void)sizeof((value) ? 1 : 0))
#define EMBER_VALUE_N(name, value, weight) (EMBER_VALUE(name, value), EMBER_VALUE(name, weight))
#define EMBER_TARGET(name, address) ((void)sizeof("" name), (void)sizeof(0 ? (address) : 0))
#define EMBER_TEXT(name, text) EMBER_TARGET(name, text)

#endif

#ifdef __cplusplus
}
#endif

#endif
