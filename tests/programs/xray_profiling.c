/* Linked into a program built with -fxray-instrument, runs it under XRay's profiling mode.
 * XRay's headers are C++, so its functions are declared here. */
#include <stdlib.h>

enum {
    XRAY_REGISTRATION_OK = 0,
    XRAY_PATCHED = 1,
    XRAY_LOG_INITIALIZED = 2
};

int __xray_log_select_mode(const char *mode);
int __xray_log_init_mode(const char *mode, const char *settings);
int __xray_patch(void);
int __xray_log_finalize(void);
int __xray_log_flushLog(void);

static void finish(void)
{
    __xray_log_finalize();
    __xray_log_flushLog();
}

__attribute__((constructor)) static void start(void)
{
    /* By default it stops recording at 85 nodes a thread. */
    const char *settings = "per_thread_allocator_max=134217728:global_allocator_max=536870912:buffers_max=16";
    if (__xray_log_select_mode("xray-profiling") != XRAY_REGISTRATION_OK ||
        __xray_log_init_mode("xray-profiling", settings) != XRAY_LOG_INITIALIZED ||
        __xray_patch() != XRAY_PATCHED)
        abort();
    atexit(finish);
}
