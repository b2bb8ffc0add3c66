#include "observe/plans.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "observe/plan_check.h"
#include "observe/process.h"

#define MOST_REQUEST_BYTES (16 * MIB)

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_off_limits(const char *path)
{
    static const char *const patterns[] = {
        "ld-linux*", "ld-musl*",          "ld.so*",
        "ld-2.*.so", "libemberline*.so*", ("*recorder-" EMBERLINE_VERSION "-*.so*")};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (fnmatch(patterns[i], base_name(path), 0) == 0)
            return true;
    return module_is_vdso(path);
}

/* As in ".so.1" or "-14.so". */
static bool is_version(const char *text)
{
    if (*text && *text != '.' && *text != '-')
        return false;
    text += strspn(text, DIGITS ".-");
    text += strncmp(text, "so", 2) ? 0 : 2;
    return !text[strspn(text, DIGITS ".")];
}

static bool is_called(const char *path, const char *wanted)
{
    char name[NAME_MAX + 1];
    if (strchr(wanted, '/'))
        return fnmatch(wanted, path, 0) == 0;
    size_t length = (size_t)snprintf(name, sizeof name, "%s", base_name(path));
    for (size_t end = MIN(length, NAME_MAX); end > 0; end--) {
        if (!is_version(base_name(path) + end))
            continue;
        name[end] = '\0';
        char library[sizeof name + sizeof ".so"];
        stpcpy(stpcpy(library, name), strstr(base_name(path) + end, ".so") ? ".so" : "");
        if (fnmatch(wanted, name, 0) == 0 || fnmatch(wanted, library, 0) == 0)
            return true;
    }
    return false;
}

/* Where the name of a module ends, in "libfoo.so:name" or "libfoo.so+0x1720"; or NULL. */
static const char *module_end(const char *pattern)
{
    const char *colon = pattern + strcspn(pattern, ":<([{"), *plus = strrchr(pattern, '+');
    if (*colon == ':' && strspn(colon, ":") % 2)
        return colon;
    bool is_address = plus && !*colon && strncmp(plus, "+0x", 3) == 0 && plus[3] &&
                      !plus[3 + strspn(plus + 3, DIGITS "abcdefABCDEF")];
    return is_address ? plus : NULL;
}

const char *plans_pattern_in(const char *pattern, const char *path, const char *program_name)
{
    char wanted[PATH_MAX];
    const char *end = module_end(pattern);
    if (!end)
        return pattern;
    snprintf(wanted, sizeof wanted, "%.*s", (int)(end - pattern), pattern);
    bool is_meant = is_called(path, wanted) || (program_name && is_called(program_name, wanted));
    return is_meant ? end + (*end == ':') : NULL;
}

static size_t text_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static uint32_t add_text(struct planner_bytes *request, const char *text)
{
    size_t at = request->size_bytes;
    if (text)
        memcpy((char *)request->start + at, text, text_bytes(text));
    request->size_bytes += text_bytes(text);
    return text ? (uint32_t)at : 0;
}

/* It has only the queries that are for this module. Returns NULL if there is no memory. */
static struct planner_request *make_request(const char *path, const char *program_name,
                                            const struct plan_query *queries, size_t count,
                                            struct planner_bytes *bytes)
{
    size_t head_bytes = sizeof(struct planner_request) + count * sizeof(struct planner_query),
           all_bytes = head_bytes;
    for (size_t i = 0; i < count; i++)
        all_bytes += text_bytes(queries[i].pattern) + text_bytes(queries[i].value);
    struct planner_request *request = all_bytes <= MOST_REQUEST_BYTES ? calloc(1, all_bytes) : NULL;
    *bytes = (struct planner_bytes){request, head_bytes};
    for (uint32_t i = 0; request && i < count; i++) {
        const char *written = queries[i].pattern;
        const char *pattern = written ? plans_pattern_in(written, path, program_name) : NULL;
        if (written && !pattern)
            continue;
        struct planner_query *query = (struct planner_query *)(request + 1) + request->query_count++;
        *query = (struct planner_query){i, queries[i].offset, add_text(bytes, written), 0, 0};
        query->pattern = written ? query->written + (uint32_t)(pattern - written) : 0;
        query->value = add_text(bytes, queries[i].value);
    }
    return request;
}

void plans_prepare(const struct modules *modules)
{
    modules->files->planning->prepare();
}

void plans_make(struct process *process, uint32_t module, const struct plan_query *queries, size_t count,
                bool wants_near_names, struct plans *out)
{
    const struct module_planning *planning = process->modules->files->planning;
    const char *path = planning->path_of(modules_get(process->modules, module));
    *out = (struct plans){0};
    if (!path || is_off_limits(path))
        return;
    struct planner_bytes bytes, reply = {0};
    const char *program_name = module == process->program ? process->name : NULL;
    struct planner_request *request = make_request(path, program_name, queries, count, &bytes);
    if (!request) {
        out->failure = PLANS_NO_MEMORY;
    } else if (request->query_count) {
        request->image = modules_get(process->modules, module)->image;
        request->wants_near_names = wants_near_names;
        snprintf(request->module_name, sizeof request->module_name, "%s", base_name(path));
        if (!(out->failure = planning->ask(process, module, bytes, &reply)))
            plan_check_reply(reply, &request->image, count, out);
    }
    snprintf(out->module_name, sizeof out->module_name, "%s", base_name(path));
    free(request);
}

void plans_deinit(struct plans *plans)
{
    free(plans->memory);
    *plans = (struct plans){0};
}

const char *refusal_text(enum refusal refusal)
{
    static const char *const texts[REFUSALS] = {
        [REFUSAL_NONE] = "it can be counted",
        [REFUSAL_INLINED] = "it has been inlined everywhere, so it has no code of its own",
        [REFUSAL_NO_BOUNDS] = "its file does not say where it ends",
        [REFUSAL_PART] = "it is only a part of a function, or is not entered by a call",
        [REFUSAL_UNDECODABLE] = "it has data among its code, or an unknown instruction",
        [REFUSAL_LOOP_AT_ENTRY] =
            "its first instruction is in a loop, so a call cannot be told from a repeat",
        [REFUSAL_UNCLEAR_EXIT] = "it can be left in a way that cannot be followed",
        [REFUSAL_HAS_HOOKS] = "it has the compiler's own hooks",
        [REFUSAL_INDIRECT] = "its code is chosen as it is loaded, from versions that cannot be found",
        [REFUSAL_MANAGED] = "it belongs to a runtime, such as Go's, that does not allow a patch",
        [REFUSAL_NO_ROOM] = "its code has no room for a jump",
        [REFUSAL_CHANGED] = "its code is not what its file has, as under a debugger's breakpoint",
        [REFUSAL_PROTECTED] = "its process may not change its own code",
        [REFUSAL_NO_MEMORY] = "its patch needs more memory than is left",
        [REFUSAL_UNLOADED] = "its library has been unloaded",
    };
    return refusal < REFUSALS ? texts[refusal] : "its patch has failed";
}
