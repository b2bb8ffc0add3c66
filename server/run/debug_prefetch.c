#include "run/debug_prefetch.h"

#include <debug_cache.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>

#include "run/debug_cache.h"
#include "run/host_dwarf.h"
#include "run/messages.h"
#include "run/outline.h"
#include "run/settings.h"

/* docs/guides/symbols.md states these. */
#define LONGEST_SILENCE_S 5
#define LONGEST_WAIT_S 30
#define MOST_WORDS 12

struct prefetch {
    struct arena arena;
    GPtrArray *libraries; /* The names that pins have in front. */
    struct debug_cache cache;
    int64_t start_us, heard_us;
    const char *unannounced; /* The path that is being fetched, until the user is told of the wait. */
    bool has_given_up;
};

/* Returns whether the variable pins anything. */
static bool read_pins(const char *variable, GPtrArray *libraries)
{
    const char *text = settings_variable(variable);
    g_auto(GStrv) entries = g_strsplit(text ? text : "", ";", 0);
    bool has_pins = false;
    for (char **entry = entries; *entry; entry++) {
        has_pins |= *g_strstrip(*entry) && strcmp(*entry, "auto") != 0;
        const char *colon = strchr(*entry, ':');
        if (colon && g_strstr_len(*entry, colon - *entry, ".so"))
            g_ptr_array_add(libraries, g_strndup(*entry, (size_t)(colon - *entry)));
    }
    return has_pins;
}

static bool goes_on(void *context, bool has_new_bytes)
{
    struct prefetch *prefetch = context;
    int64_t now_us = g_get_monotonic_time();
    if (has_new_bytes)
        prefetch->heard_us = now_us;
    if (prefetch->unannounced && now_us - prefetch->start_us > G_TIME_SPAN_SECOND)
        say("waiting for the debug information of %s from debuginfod",
            g_steal_pointer(&prefetch->unannounced));
    return now_us - prefetch->heard_us < LONGEST_SILENCE_S * G_TIME_SPAN_SECOND &&
           now_us - prefetch->start_us < LONGEST_WAIT_S * G_TIME_SPAN_SECOND;
}

/* The path may be a host's word, so nothing is opened before it is known to be a plain file. */
static int open_plain(const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return -1;
    struct stat status;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", place);
    int fd = fstat(place, &status) == 0 && S_ISREG(status.st_mode) ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    close(place);
    return fd;
}

/* `path` is where the file is to whoever loads it. */
static void fetch_for(struct prefetch *prefetch, const char *our_path, const char *path)
{
    struct outline outline;
    struct host_module module = {prefetch->has_given_up ? -1 : open_plain(our_path), path, outline.build_id};
    if (module.file < 0)
        return;
    g_autoptr(GError) error = NULL;
    prefetch->unannounced = path;
    prefetch->heard_us = g_get_monotonic_time();
    if (outline_read(module.file, &outline) && !host_dwarf_exists(&module) &&
        !debug_cache_fetch(&prefetch->cache, module.build_id, &error) && error->code != FAILURE_NOT_FOUND) {
        say("going on without the debug information of %s: %s; to wait for it: emberline symbols %s", path,
            error->message, shell_word(&prefetch->arena, path));
        prefetch->has_given_up = error->code == FAILURE_CANCELLED || error->code == FAILURE_UNAVAILABLE;
    }
    close(module.file);
}

/* Where the loader looks for this program's libraries is most likely where it does for the command's. */
static void fetch_for_library(struct prefetch *prefetch, const char *name)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0)
        return;
    Dl_serinfo *folders = memcpy(arena_alloc(&prefetch->arena, size.dls_size), &size, sizeof size);
    dlinfo(self, RTLD_DI_SERINFO, folders);
    const Dl_serpath *first = folders->dls_serpath;
    glob_t found = {0};
    for (const Dl_serpath *folder = first; folder < first + folders->dls_cnt && !found.gl_pathc; folder++)
        glob(arena_printf(&prefetch->arena, "%s/%s*", folder->dls_name, name), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        fetch_for(prefetch, found.gl_pathv[i], found.gl_pathv[i]);
    globfree(&found);
}

/* Any of its first words may be the program, as after `env` or `taskset`. That is more likely a late one. */
static void fetch_for_command(struct prefetch *prefetch, const void *command)
{
    char **words = (char **)command;
    for (guint i = MIN(g_strv_length(words), MOST_WORDS); i-- > 0;) {
        g_autofree char *path = g_find_program_in_path(words[i]);
        if (path)
            fetch_for(prefetch, path, path);
    }
    for (guint i = 0; i < prefetch->libraries->len; i++)
        fetch_for_library(prefetch, prefetch->libraries->pdata[i]);
}

static bool is_named(const struct prefetch *prefetch, const char *path)
{
    bool is_named = false;
    for (guint i = 0; i < prefetch->libraries->len; i++) {
        g_autofree char *pattern = g_strconcat(prefetch->libraries->pdata[i], "*", NULL);
        is_named |= g_pattern_match_simple(pattern, basename(path));
    }
    return is_named;
}

static void fetch_for_process(struct prefetch *prefetch, const void *folder)
{
    struct arena *arena = &prefetch->arena;
    const char *program = arena_printf(arena, "%s/exe", (const char *)folder);
    g_autofree char *name = g_file_read_link(program, NULL), *maps = NULL;
    if (name)
        fetch_for(prefetch, program, name);
    g_file_get_contents(arena_printf(arena, "%s/maps", (const char *)folder), &maps, NULL, NULL);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        if (path && strstr(line, " r-xp ") && is_named(prefetch, path))
            fetch_for(prefetch, arena_printf(arena, "%s/root%s", (const char *)folder, path), path);
    }
}

/* The alarm is for what the watcher cannot end, such as the look-up of a name. */
static _Noreturn void be_child(GPtrArray *libraries,
                               void (*fetch)(struct prefetch *prefetch, const void *what), const void *what)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(LONGEST_WAIT_S + 2);
    struct prefetch prefetch = {.libraries = libraries, .start_us = g_get_monotonic_time()};
    if (debug_cache_open(&prefetch.arena, &prefetch.cache, NULL)) {
        debuginfod_watch(prefetch.cache.debuginfod, goes_on, &prefetch);
        fetch(&prefetch, what);
    }
    _exit(EXIT_SUCCESS);
}

static void prefetch_if_pinned(void (*fetch)(struct prefetch *prefetch, const void *what), const void *what)
{
    g_autoptr(GPtrArray) libraries = g_ptr_array_new_with_free_func(g_free);
    bool has_pins = read_pins("EMBERLINE_COUNT", libraries);
    has_pins |= read_pins("EMBERLINE_VALUES", libraries);
    pid_t child = has_pins && debuginfod_is_wanted() ? fork() : -1;
    if (child == 0)
        be_child(libraries, fetch, what);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

void debug_prefetch_for_command(char *const *command)
{
    prefetch_if_pinned(fetch_for_command, command);
}

void debug_prefetch_for_process(pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    prefetch_if_pinned(fetch_for_process, folder);
}
