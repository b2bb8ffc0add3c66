#include "confine/filters.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/kernel.h"
#include "confine/calls.h"
#include "filter_count.h"

static struct {
    _Atomic unsigned count;
    atomic_bool is_discovered; /* Until then, `count` is of those that the host has been seen to install. */
} filters;

/* The loader has just made these very calls, whereas a filter may well punish PR_GET_SECCOMP. */
int filters_count_in(int folder, const char *path)
{
    long file = KERNEL(openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    struct filter_count reader = {0};
    char text[2048] = "";
    long bytes;
    while ((bytes = KERNEL(read, file, text, sizeof text)) > 0)
        filter_count_read(&reader, text, (size_t)bytes);
    KERNEL(close, file);
    return bytes < 0 ? -1 : (int)reader.count;
}

static unsigned count_own(const char *told)
{
    int count = filters_count_in(AT_FDCWD, "/proc/thread-self/status");
    if (count >= 0)
        return (unsigned)count;
    unsigned inherited = (unsigned)strtoul(told, NULL, 10);
    return atomic_load(&filters.count) +
           (inherited ? inherited : !atomic_load(&filters.count) && KERNEL(prctl, PR_GET_SECCOMP) > 0);
}

static void take_word(const char *list)
{
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ','))
        call_set_add(&gate_forbidden, strtol(list, &end, 10));
}

/* An emulator refuses the probe's kind of child, and keeps its own calls apart from those of its program. */
static bool probe(void)
{
    struct call_set fatal = {0};
    int error =
        calls_avoid(&gate_forbidden, USE_NEW_THREADS) ? calls_probe(~(unsigned)USE_OUTSIDE, &fatal) : EPERM;
    call_set_add_all(&gate_forbidden, &fatal);
    return !error || error == EINVAL;
}

enum inheritance filters_discover(bool has_launcher)
{
    const char *told = secure_getenv(FILTERS_VARIABLE);
    told = told ? told : "";
    unsigned seen = atomic_load(&filters.count), count = MAX(count_own(told), seen);
    char *rest;
    bool is_described = strtoul(told, &rest, 10) == count - seen && *rest++ == ':';
    if (is_described)
        take_word(rest);
    enum inheritance inheritance = count > seen ? INHERITED_TOLD : INHERITED_NOTHING;
    if (count > seen && (!is_described || *rest == '?'))
        inheritance = (is_described || !has_launcher) && probe() ? INHERITED_PROBED : INHERITED_UNKNOWN;
    atomic_store(&filters.count, count);
    atomic_store(&filters.is_discovered, true);
    return inheritance;
}

void filters_discover_outside(void)
{
    struct call_set fatal = {0};
    if (count_own("") && calls_probe(USE_OUTSIDE, &fatal) == 0)
        call_set_add_all(&gate_forbidden, &fatal);
}

void filters_add(int count)
{
    atomic_fetch_add(&filters.count, (unsigned)count);
}

uint32_t filters_limit(void)
{
    return atomic_load(&filters.is_discovered) ? 1 + atomic_load(&filters.count) : 0;
}

static char *put_number(char *text, unsigned number)
{
    unsigned unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *text++ = (char)('0' + number / unit % 10);
    return text;
}

bool filters_describe(char text[FILTERS_TEXT_BYTES])
{
    unsigned count = atomic_load(&filters.count) + gate_own_filters().count;
    if (!count || !atomic_load(&filters.is_discovered))
        return false;
    char *list = stpcpy(put_number(stpcpy(text, FILTERS_VARIABLE "="), count), ":"), *end = list;
    /* One call that the recorder cannot do without says it all. */
    bool is_closed = gate_is_closed();
    for (unsigned call = 0; call < CALL_SET_SIZE && end < text + FILTERS_TEXT_BYTES - sizeof ",511"; call++)
        if (is_closed ? call == SYS_rt_sigreturn : call_set_has(&gate_forbidden, call))
            end = put_number(stpcpy(end, end > list ? "," : ""), call);
    *end = '\0';
    return true;
}
