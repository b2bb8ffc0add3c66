#include "confine/child.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel.h"
#include "confine/calls.h"
#include "confine/filters.h"
#include "confine/needs.h"
#include "filter_count.h"
#include "program.h"

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS " :"
#define DEFAULT_PATH "/bin:/usr/bin"
#define MAX_STACK_COPY_BYTES (2 * KIB)

/* One item of a list, such as the value of LD_PRELOAD. */
struct entry {
    const char *text;
    size_t length;
};

void (*child_announce)(pid_t spawned);

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* To begin, `entry` is empty and at the start of the value. */
static bool next_entry(struct entry *entry)
{
    entry->text += entry->length;
    entry->text += strspn(entry->text, SEPARATORS);
    entry->length = strcspn(entry->text, SEPARATORS);
    return entry->length > 0;
}

static bool is_ours(struct entry entry)
{
    const char *slash = memrchr(entry.text, '/', entry.length), *name = slash ? slash + 1 : entry.text;
    return starts_with(name, "libemberline.so") || starts_with(name, "libemberline-heap.so");
}

/* The first of our libraries that a variable preloads. Its length is 0 if there is none. */
static struct entry find_ours(const char *variable)
{
    struct entry entry = {starts_with(variable, PRELOAD) ? variable + strlen(PRELOAD) : "", 0};
    while (next_entry(&entry) && !is_ours(entry))
        continue;
    return entry;
}

/* Returns the end of the copy, past its terminator. */
static char *copy_without_ours(const char *variable, char *copy)
{
    char *value = stpcpy(copy, PRELOAD), *end = value;
    for (struct entry entry = {variable + strlen(PRELOAD), 0}; next_entry(&entry);) {
        if (is_ours(entry))
            continue;
        if (end > value)
            *end++ = ':';
        end = mempcpy(end, entry.text, entry.length);
    }
    *end = '\0';
    return end + 1;
}

/* Whether the search would stop at this prefix from PATH. An empty one is the current folder. */
static NOINLINE bool read_candidate(int folder, struct entry prefix, const char *name, struct program *out)
{
    size_t name_bytes = strlen(name) + 1;
    if (prefix.length + name_bytes >= PATH_MAX)
        return false;
    char *path = alloca(prefix.length + 1 + name_bytes), *end = mempcpy(path, prefix.text, prefix.length);
    memcpy(mempcpy(end, "/", prefix.length ? 1 : 0), name, name_bytes);
    program_read_through_scripts(folder, path, out);
    return out->kind != PROGRAM_MISSING && KERNEL(faccessat, folder, path, X_OK) != -EACCES;
}

static void read_from_path(int folder, const char *name, struct program *out)
{
    const char *list = getenv("PATH");
    for (struct entry prefix = {list ? list : DEFAULT_PATH, 0};; prefix.text += prefix.length + 1) {
        prefix.length = strcspn(prefix.text, ":");
        if (read_candidate(folder, prefix, name, out) || !prefix.text[prefix.length])
            return;
    }
}

/* One that was opened with O_PATH can be run, but not read. */
static void read_descriptor(int file, struct program *out)
{
    program_read_through_scripts(file, "", out);
    if (out->kind != PROGRAM_UNREADABLE)
        return;
    char path[32], *start = path + sizeof path;
    *--start = '\0';
    do
        *--start = (char)('0' + file % 10);
    while (file /= 10);
    static const char folder[] = "/proc/self/fd/";
    start -= sizeof folder - 1;
    memcpy(start, folder, sizeof folder - 1);
    program_read_through_scripts(AT_FDCWD, start, out);
}

static void read_by_name(const struct child *child, struct program *out)
{
    int folder = child->open_folder && *child->path != '/' ? child->open_folder(child) : child->folder;
    if (child->searches && !strchr(child->path, '/'))
        read_from_path(folder, child->path, out);
    else
        program_read_through_scripts(folder, child->path, out);
    if (folder != child->folder && folder >= 0)
        KERNEL(close, folder);
}

static void read_program(const struct child *child, struct program *out)
{
    if (*child->path)
        read_by_name(child, out);
    else
        read_descriptor(child->folder, out);
    if (out->kind == PROGRAM_TEXT)
        program_read_through_scripts(AT_FDCWD, _PATH_BSHELL, out);
}

static NOINLINE bool can_load(const struct program *program, struct entry library)
{
    /* The loader of a privileged program quietly ignores a path, but complains about a bare name. */
    bool is_bare = !memchr(library.text, '/', library.length);
    if ((is_bare && program->sets_ids) || library.length >= PATH_MAX)
        return false;
    /* Only the loader can expand a name such as $LIB. */
    if (is_bare || memchr(library.text, '$', library.length))
        return needs_are_met(NULL);
    char *path = alloca(library.length + 1);
    *(char *)mempcpy(path, library.text, library.length) = '\0';
    return needs_are_met(path);
}

enum verdict {
    VERDICT_AS_IT_IS,
    VERDICT_IGNORED, /* it stays, for the children of a static program */
    VERDICT_LEFT_OUT,
};

/* Our libraries stay or go together, since one needs the other. */
static NOINLINE enum verdict judge_program(const struct child *child, struct entry library)
{
    struct program program = {.kind = PROGRAM_MISSING};
    read_program(child, &program);
    if (program.kind == PROGRAM_OTHER_LOADER || program.kind == PROGRAM_OTHER_MACHINE)
        return VERDICT_LEFT_OUT;
    if (program.kind == PROGRAM_MISSING || program.kind == PROGRAM_STATIC)
        return program.kind == PROGRAM_STATIC ? VERDICT_IGNORED : VERDICT_AS_IT_IS;
    do {
        if (is_ours(library) && !can_load(&program, library))
            return VERDICT_LEFT_OUT;
    } while (next_entry(&library));
    return VERDICT_AS_IT_IS;
}

static enum verdict judge_preload(const struct child *child)
{
    KEEP_ERRNO;
    GATE_PASS(pass);
    enum verdict verdict = VERDICT_AS_IT_IS;
    /* The program will inherit the filter, and the agent could do nothing there. */
    bool is_useless = gate_is_closed() || !calls_avoid(&gate_forbidden, USE_RECORDING);
    if (!is_useless && !calls_avoid(&gate_forbidden, USE_READING_PROGRAMS))
        return verdict;
    for (char *const *variable = child->environment; *variable && verdict != VERDICT_LEFT_OUT; variable++) {
        struct entry library = find_ours(*variable);
        if (library.length)
            verdict = is_useless ? VERDICT_LEFT_OUT : judge_program(child, library);
    }
    return verdict;
}

static int start(const struct child *child, char *const environment[])
{
    /* A child of vfork must not leave these to the thread that it came from. */
    struct gate_own_filters filters = gate_own_filters();
    gate_set_own_filters((struct gate_own_filters){0});
    int result = child->start(child, environment);
    gate_set_own_filters(filters);
    return result;
}

struct edits {
    bool leaves_out;
    char *filters; /* the variable to set, or NULL */
    /* An edited environment is a table of pointers, and then the text of the variables that have changed. */
    size_t table_bytes, total_bytes;
};

/* Only a program that is told where to report gets to hear of the filters. */
static bool lacks_word_of_filters(char *const environment[], const char *word)
{
    bool is_to_report = false;
    for (char *const *variable = environment; *variable; variable++) {
        if (strcmp(*variable, word) == 0)
            return false;
        is_to_report |=
            starts_with(*variable, "EMBERLINE_URL=") || starts_with(*variable, "EMBERLINE_OUTPUT=");
    }
    return is_to_report;
}

static void measure_copy(char *const environment[], struct edits *edits)
{
    size_t count = 0, text_bytes = 0;
    for (; environment[count]; count++)
        text_bytes += find_ours(environment[count]).length ? strlen(environment[count]) + 1 : 0;
    edits->table_bytes = (count + 2) * sizeof *environment;
    edits->total_bytes = edits->table_bytes + text_bytes;
}

static int start_with_copy(const struct child *child, const struct edits *edits, char **copy)
{
    char **next = copy, *text = (char *)copy + edits->table_bytes;
    for (char *const *variable = child->environment; *variable; variable++) {
        *next = *variable;
        if (edits->leaves_out && find_ours(*variable).length) {
            text = copy_without_ours(*variable, *next = text);
            if (strcmp(*next, PRELOAD) == 0)
                continue;
        }
        next += !edits->filters || !starts_with(*variable, FILTERS_VARIABLE "=");
    }
    next[0] = edits->filters;
    next[1] = NULL;
    return start(child, copy);
}

/* A child of vfork that starts its program leaves its mapping behind in the parent. The two share their
 * thread-local variables, so the thread's next child can take it away. */
static __thread struct mapped_copy {
    size_t bytes;
    char *table[];
} * mapped_copy __attribute__((tls_model("initial-exec")));

static void unmap_copy(void)
{
    struct mapped_copy *copy = mapped_copy;
    mapped_copy = NULL;
    if (copy)
        KERNEL(munmap, copy, copy->bytes);
}

static int start_edited(const struct child *child, struct edits *edits)
{
    measure_copy(child->environment, edits);
    size_t bytes = sizeof *mapped_copy + edits->total_bytes;
    struct mapped_copy *copy = NULL;
    if (bytes > MAX_STACK_COPY_BYTES) {
        unmap_copy();
        copy = kernel_address(
            KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    }
    if (!copy)
        return start_with_copy(child, edits, alloca(edits->total_bytes));
    copy->bytes = bytes;
    mapped_copy = copy;
    int result = start_with_copy(child, edits, copy->table);
    unmap_copy();
    return result;
}

int child_start(const struct child *child)
{
    if (!child->environment || !child->path)
        return start(child, child->environment);
    char word[FILTERS_TEXT_BYTES];
    enum verdict verdict = judge_preload(child);
    struct edits edits = {.leaves_out = verdict == VERDICT_LEFT_OUT};
    if (filters_describe(word) && lacks_word_of_filters(child->environment, word))
        edits.filters = word;
    bool announces = verdict != VERDICT_AS_IT_IS && child_announce;
    if (announces && !child->spawned)
        child_announce(0);
    int result =
        edits.leaves_out || edits.filters ? start_edited(child, &edits) : start(child, child->environment);
    if (announces && child->spawned && result == 0)
        child_announce(*child->spawned);
    return result;
}

/* Other threads may be reading the environment, so nothing in it moves and nothing is freed. */
void child_prepare_shell(void)
{
    KEEP_ERRNO;
    if (!environ)
        return;
    char word[FILTERS_TEXT_BYTES];
    bool has_word = filters_describe(word);
    bool leaves_out =
        judge_preload(&(struct child){.folder = AT_FDCWD, .path = _PATH_BSHELL, .environment = environ}) ==
        VERDICT_LEFT_OUT;
    for (char **variable = environ; *variable; variable++) {
        char *copy = NULL;
        if (leaves_out && find_ours(*variable).length && (copy = malloc(strlen(*variable) + 1)))
            copy_without_ours(*variable, copy);
        else if (has_word && starts_with(*variable, FILTERS_VARIABLE "=") && strcmp(*variable, word) != 0)
            copy = strdup(word);
        if (copy)
            __atomic_store_n(variable, copy, __ATOMIC_RELEASE);
    }
}
