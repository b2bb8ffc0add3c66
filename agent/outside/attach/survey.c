#include "outside/attach/survey.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "outside/attach/refusal.h"

#define LARGEST_LOADER_STATE_BYTES (16 * KIB)

static const char *const waiting_functions[SURVEY_WAITING_FUNCTIONS] = {
    "select",     "pselect", "poll",    "ppoll",           "epoll_wait",      "epoll_pwait",
    "sigsuspend", "pause",   "waitpid", "clock_nanosleep", "pthread_sigmask", "kill",
};

/* What the kernel told the program as it started. */
struct start {
    uintptr_t values[AT_MINSIGSTKSZ + 1];
};

static bool read_start(const struct target *target, struct start *out)
{
    Elf64_auxv_t entries[128];
    ssize_t bytes = target_read_file(target, target->witness, "auxv", entries, sizeof entries);
    *out = (struct start){0};
    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof *entries; i++)
        if (entries[i].a_type < ARRAY_LEN(out->values))
            out->values[entries[i].a_type] = entries[i].a_un.a_val;
    return bytes >= 0;
}

static uintptr_t symbol_of(const struct survey *survey, const struct loaded_file *file, const char *name)
{
    return loaded_file_symbol(survey->target, file, name);
}

static bool is_recursive_mutex(const pthread_mutex_t *mutex)
{
    return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && (unsigned)mutex->__data.__lock <= 2 &&
           !mutex->__data.__list.__prev && !mutex->__data.__list.__next;
}

/* The layout of `_rtld_global` is private, but these are the only three recursive mutexes in a row. */
static uintptr_t find_loader_locks(const struct survey *survey, const struct loaded_file *loader)
{
    Elf64_Sym symbol;
    _Alignas(pthread_mutex_t) uint8_t state[LARGEST_LOADER_STATE_BYTES];
    if (!loaded_file_find(survey->target, loader, "_rtld_global", &symbol) || symbol.st_size > sizeof state ||
        !target_read(survey->target, loader->bias + symbol.st_value, state, symbol.st_size))
        return 0;
    pthread_mutex_t locks[STUB_LOADER_LOCKS];
    for (size_t at = 0; at + sizeof locks <= symbol.st_size; at += sizeof(void *)) {
        memcpy(locks, state + at, sizeof locks);
        if (is_recursive_mutex(&locks[0]) && is_recursive_mutex(&locks[1]) && is_recursive_mutex(&locks[2]))
            return loader->bias + symbol.st_value + at;
    }
    return 0;
}

static bool find_imports(struct survey *survey, const struct loaded_file *libc,
                         const struct loaded_file *loader)
{
    Elf64_Sym error, message;
    if (!loaded_file_find(survey->target, libc, "errno", &error) ||
        !loaded_file_find(survey->target, libc, "__libc_dlerror_result", &message))
        return false;
    struct stub_imports *imports = &survey->imports;
    imports->errno_to_dlerror = (ptrdiff_t)(message.st_value - error.st_value);
    return (imports->loader_locks = (void *)find_loader_locks(survey, loader)) &&
           (imports->errno_location = (void *)symbol_of(survey, libc, "__errno_location")) &&
           (imports->lock_until = (void *)symbol_of(survey, libc, "pthread_mutex_clocklock")) &&
           (imports->unlock = (void *)symbol_of(survey, libc, "pthread_mutex_unlock")) &&
           (imports->dlopen = (void *)symbol_of(survey, libc, "dlopen")) &&
           (imports->dlsym = (void *)symbol_of(survey, libc, "dlsym")) &&
           (imports->dlerror = (void *)symbol_of(survey, libc, "dlerror"));
}

/* The rest of a file's last page of code is executable, and nothing uses it. Files up to the loader's place
 * in the list were loaded with the program, so they stay. */
static uintptr_t find_room(const struct survey *survey, const struct loaded_file *loader, uintptr_t vdso)
{
    bool stays = false;
    for (size_t i = survey->file_count; i-- > 0;) {
        const struct loaded_file *file = &survey->files[i];
        stays |= file->start == loader->start;
        uintptr_t room = roundup(file->code_end, STUB_ALIGNMENT);
        const struct span *span = target_span_at(survey->target, room);
        if (stays && file->start != vdso && span && span->protection == (PROT_READ | PROT_EXEC) &&
            room + stub_bytes() <= roundup(file->code_end, (uintptr_t)getpagesize()))
            return room;
    }
    return 0;
}

static const struct loaded_file *find_definer(const struct survey *survey, const char *name)
{
    for (size_t i = 0; i < survey->file_count; i++)
        if (symbol_of(survey, &survey->files[i], name))
            return &survey->files[i];
    return NULL;
}

static void give_roles(struct survey *survey, const struct loaded_file *libc,
                       const struct loaded_file *loader, uintptr_t vdso, const char *library)
{
    survey->program_has_allocator = symbol_of(survey, &survey->files[0], "malloc");
    for (size_t i = 1; i < survey->file_count; i++) {
        const struct loaded_file *file = &survey->files[i];
        bool is_ours = target_has_text(survey->target, file->name, library);
        survey->has_library |= is_ours;
        if (file == libc || file->start == vdso)
            survey->roles[i] = ROLE_LIBC;
        else if (is_ours || file->start == loader->start || symbol_of(survey, file, "malloc"))
            survey->roles[i] = ROLE_OFF_LIMITS;
    }
    survey->fork = symbol_of(survey, libc, "fork");
    survey->syscall = symbol_of(survey, libc, "syscall");
    for (size_t i = 0; i < SURVEY_WAITING_FUNCTIONS; i++)
        survey->waiting_functions[i] = symbol_of(survey, libc, waiting_functions[i]);
}

static bool study_files(struct survey *survey, const struct start *start, const char *library,
                        struct outcome *out)
{
    struct target *target = survey->target;
    const struct span *headers = target_span_at(target, start->values[AT_PHDR]);
    uintptr_t program = headers ? headers->start : 0, vdso = start->values[AT_SYSINFO_EHDR];

    /* The loader may have been run as the program. */
    struct loaded_file loader;
    if (!loaded_file_read(target, start->values[AT_BASE] ? start->values[AT_BASE] : program, &loader))
        return outcome_fail(out, INJECT_LATER, "its program's headers cannot be read");
    if (!symbol_of(survey, &loader, "_rtld_global"))
        return outcome_fail(out, INJECT_UNSUITABLE,
                            start->values[AT_BASE] ? "it runs on musl, or another C library than glibc"
                                                   : "it is statically linked");

    uintptr_t r_debug = symbol_of(survey, &loader, "_r_debug");
    survey->file_count = link_map_read(target, r_debug, program, survey->files, SURVEY_MOST_FILES);
    const struct loaded_file *libc = find_definer(survey, "gnu_get_libc_version");
    if (survey->files[0].is_from_go || find_definer(survey, "_cgo_topofstack"))
        return outcome_fail(out, INJECT_UNSUITABLE, "it is a Go program");
    if (!libc)
        return outcome_fail(out, INJECT_LATER, "it has not loaded its C library");
    if (!symbol_of(survey, libc, "_dl_find_object"))
        return outcome_fail(out, INJECT_UNSUITABLE, "its glibc is older than 2.35");
    if (!find_imports(survey, libc, &loader))
        return outcome_fail(out, INJECT_UNSUITABLE,
                            "its glibc is laid out in a way that Emberline does not know");
    if (!(survey->stub = find_room(survey, &loader, vdso)))
        return outcome_fail(out, INJECT_UNSUITABLE,
                            "its code has no room for the %zu bytes that load a library", stub_bytes());
    give_roles(survey, libc, &loader, vdso, library);
    return true;
}

static bool study(struct survey *survey, const char *library, struct outcome *out)
{
    struct target *target = survey->target;
    struct start start;
    if (!target_refresh(target) || !read_start(target, &start))
        return errno == EPERM || errno == EACCES
                   ? refusal_explain(target, target->pid, out)
                   : outcome_fail(out, INJECT_GONE, "it has ended, or is part of the kernel");
    if (!start.values[AT_PHENT] && target->span_count == 1)
        return outcome_fail(out, INJECT_LATER, "it is starting another program");
    if (start.values[AT_PHENT] != sizeof(Elf64_Phdr))
        return outcome_fail(out, INJECT_UNSUITABLE, "it is not a 64-bit program");

    survey->token_address = start.values[AT_RANDOM];
    if (!target_read(target, survey->token_address, survey->token, sizeof survey->token))
        return errno == EPERM ? refusal_explain(target, target->witness, out)
                              : outcome_fail(out, INJECT_LATER, "its memory cannot be read");
    /* What was read across an exec says nothing. */
    return study_files(survey, &start, library, out) ||
           (!survey_is_current(survey) && outcome_fail(out, INJECT_LATER, "it is starting another program"));
}

static const struct image *find_image(struct address_space *space, uintptr_t address, struct mapping *mapping)
{
    const struct survey *survey = (const struct survey *)space;
    *mapping = (struct mapping){IMAGE_NONE, 0, 0};
    for (uint32_t i = 0; i < survey->file_count; i++) {
        const struct loaded_file *file = &survey->files[i];
        if (loaded_file_contains(file, address)) {
            *mapping = (struct mapping){i + 1, file->start, file->start + file->image.size_bytes};
            return &file->image;
        }
    }
    return NULL;
}

/* Both are large and mostly stay untouched, so they are mapped. */
struct storage {
    struct survey survey;
    struct row_cache rows;
};

struct survey *survey_create(struct target *target, const char *library, const char *unwanted_symbol,
                             struct outcome *out)
{
    struct storage *storage =
        mmap(NULL, sizeof *storage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (storage == MAP_FAILED)
        return outcome_fail(out, INJECT_LATER, "it cannot be studied, for lack of memory"), NULL;
    struct survey *survey = &storage->survey;
    survey->target = target;
    survey->space =
        (struct address_space){.find = find_image, .foreign = &target->memory, .rows = &storage->rows};
    if (study(survey, library, out) && (!unwanted_symbol || !find_definer(survey, unwanted_symbol) ||
                                        outcome_fail(out, INJECT_UNSUITABLE, "it has the agent already")))
        return survey;
    survey_destroy(survey);
    return NULL;
}

void survey_destroy(struct survey *survey)
{
    munmap(survey, sizeof(struct storage));
}

bool survey_is_current(const struct survey *survey)
{
    uint8_t token[sizeof survey->token];
    return target_read(survey->target, survey->token_address, token, sizeof token) &&
           memcmp(token, survey->token, sizeof token) == 0;
}

bool survey_loader_is_busy(const struct survey *survey)
{
    pthread_mutex_t locks[STUB_LOADER_LOCKS];
    return target_read(survey->target, (uintptr_t)survey->imports.loader_locks, locks, sizeof locks) &&
           (locks[0].__data.__lock || locks[1].__data.__lock || locks[2].__data.__lock);
}
