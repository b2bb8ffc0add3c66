#include "record/exceptions.h"

#include "elf/files.h"
#include "record/calls.h"
#include "record/fibers.h"
#include "record/switches.h"
#include "unwind/address_space.h"

enum {
    MOST_RUNTIMES = 32,
    /* Each of the functions that throw calls the unwinder within this many bytes of its start. */
    THROWER_BYTES = 512,
};

enum function {
    GET_GLOBALS,
    THROW,
    RETHROW,
    RETHROW_EXCEPTION,
    FUNCTIONS,
};

#define RETHROW_EXCEPTION_NAME "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE"

static const char *const names[FUNCTIONS] = {"__cxa_get_globals", "__cxa_throw", "__cxa_rethrow",
                                             RETHROW_EXCEPTION_NAME};

/* As the Itanium C++ ABI has it. */
struct exception_globals {
    void *caught;
    unsigned uncaught;
};

/* These reach a static libstdc++ in a program that is linked with the agent, and bring in nothing. */
#define IF_LINKED(name) __asm__(name) __attribute__((weak, visibility("default")))
extern void linked_get_globals(void) IF_LINKED("__cxa_get_globals");
extern void linked_throw(void) IF_LINKED("__cxa_throw");
extern void linked_rethrow(void) IF_LINKED("__cxa_rethrow");
extern void linked_rethrow_exception(void) IF_LINKED(RETHROW_EXCEPTION_NAME);

/* Each library that has a static libstdc++ has a runtime of its own. */
struct runtime {
    _Atomic uint32_t image;      /* set last */
    uint32_t offsets[FUNCTIONS]; /* 0 for one that it lacks */
};

static struct runtime runtimes[MOST_RUNTIMES];
static atomic_uint runtime_count;

static bool is_known(uint32_t image)
{
    for (unsigned i = 0; i < MIN(LOAD_RELAXED(runtime_count), MOST_RUNTIMES); i++)
        if (LOAD_RELAXED(runtimes[i].image) == image)
            return true;
    return false;
}

static void add_runtime(const uintptr_t functions[FUNCTIONS])
{
    struct mapping mapping =
        functions[GET_GLOBALS] ? images_find(functions[GET_GLOBALS]) : (struct mapping){0};
    unsigned number =
        mapping.image && !is_known(mapping.image) ? atomic_fetch_add(&runtime_count, 1) : MOST_RUNTIMES;
    if (number >= MOST_RUNTIMES)
        return;
    for (enum function function = 0; function < FUNCTIONS; function++)
        if (functions[function] > mapping.start && functions[function] < mapping.end)
            runtimes[number].offsets[function] = (uint32_t)(functions[function] - mapping.start);
    STORE_RELEASE(runtimes[number].image, mapping.image);
}

static void add_if_exported(const struct dynamic *dynamic, uintptr_t bias)
{
    uintptr_t functions[FUNCTIONS] = {0};
    for (enum function function = 0; function < FUNCTIONS && (!function || functions[GET_GLOBALS]);
         function++) {
        const Elf64_Sym *symbol = dynamic_find_export(dynamic, names[function]);
        functions[function] = symbol ? bias + symbol->st_value : 0;
    }
    add_runtime(functions);
}

/* A program that only has the agent preloaded exports nothing of a static libstdc++. */
static void add_from_symbol_table(const struct dynamic *dynamic, uintptr_t bias)
{
    if (!dynamic_imports(dynamic, "__cyg_profile_func_exit") ||
        !(dynamic_imports(dynamic, "_Unwind_RaiseException") || dynamic_imports(dynamic, "_dl_find_object")))
        return;
    uint64_t functions[FUNCTIONS] = {0};
    /* The usual path leads nowhere if the program was started through its loader, or has no build id. */
    files_keep_permanent();
    struct elf_source source = files_open(IMAGE_PROGRAM, NULL);
    symtab_find_functions(source, names, functions, FUNCTIONS);
    files_close(source);
    for (enum function function = 0; function < FUNCTIONS; function++)
        functions[function] += functions[function] ? bias : 0;
    add_runtime(functions);
}

static int add_from_file(struct dl_phdr_info *file, size_t size, void *is_past_program)
{
    (void)size;
    struct dynamic dynamic;
    if (dynamic_of(file, &dynamic)) {
        add_if_exported(&dynamic, file->dlpi_addr);
        if (!*(bool *)is_past_program && !is_known(IMAGE_PROGRAM))
            add_from_symbol_table(&dynamic, file->dlpi_addr);
    }
    *(bool *)is_past_program = true;
    return 0;
}

void exceptions_init(void)
{
    const struct segment *segment = images_find_segment((uintptr_t)linked_get_globals);
    if (segment && segment->image == IMAGE_PROGRAM)
        add_runtime((uintptr_t[]){(uintptr_t)linked_get_globals, (uintptr_t)linked_throw,
                                  (uintptr_t)linked_rethrow, (uintptr_t)linked_rethrow_exception});
    dl_iterate_phdr(add_from_file, &(bool){false});
}

void exceptions_note_library(uintptr_t address)
{
    const struct link_map *library = own_address_space.find ? link_map_at(address) : NULL;
    struct dynamic dynamic;
    if (library && dynamic_of_loading(library, &dynamic))
        add_if_exported(&dynamic, library->l_addr);
}

/* The runtime that throws from `address`, if its library is still where it was. */
static const struct runtime *find_thrower(uintptr_t address, const struct dl_find_object *found)
{
    for (unsigned i = 0; i < MIN(LOAD_RELAXED(runtime_count), MOST_RUNTIMES); i++) {
        const struct image *image = image_get(LOAD_ACQUIRE(runtimes[i].image));
        for (enum function function = THROW; image && function < FUNCTIONS; function++) {
            uintptr_t start = LOAD_RELAXED(image->start) + runtimes[i].offsets[function];
            if (address - start < THROWER_BYTES &&
                cfi_function_before(&(struct memory_reader){.end = UINTPTR_MAX},
                                    (uintptr_t)found->dlfo_eh_frame, address) == start &&
                images_find(address).image == LOAD_RELAXED(runtimes[i].image))
                return &runtimes[i];
        }
    }
    return NULL;
}

/* Marks grow no smaller towards the top. One that is no larger than `uncaught` stands for this exception too,
 * even if it is left from another that has been caught. */
static void mark_calls(struct stack *stack, unsigned uncaught)
{
    for (struct frame *frame = LOAD_RELAXED(stack->top); frame != stack->root; frame = frame_below(frame)) {
        if (frame_flags(frame) & FRAME_THROWN && frame->uncaught <= uncaught)
            return;
        if (frame->fast_id)
            frame_slow_exit(frame);
        frame->uncaught = (uint8_t)uncaught;
        SIGNAL_FENCE();
        frame->flags |= FRAME_THROWN;
    }
}

static void note_throw(struct recorder *recorder, const struct runtime *runtime, uintptr_t sp)
{
    uint32_t image = LOAD_RELAXED(runtime->image);
    uintptr_t get_globals = LOAD_RELAXED(image_get(image)->start) + runtime->offsets[GET_GLOBALS];
    /* The thrower has just called it, so it has nothing to allocate. */
    const struct exception_globals *globals = ((struct exception_globals * (*)(void)) get_globals)();
    recorder->uncaught = &globals->uncaught;
    recorder->uncaught_image = image;

    hook_begin(recorder, sp);
    switches_follow_exit(recorder, 0, sp);
    if (globals->uncaught && globals->uncaught <= UINT8_MAX)
        mark_calls(&recorder->stack, globals->uncaught);
    hook_end(recorder);
}

void exceptions_note_lookup(uintptr_t address, const struct dl_find_object *found, uintptr_t sp)
{
    if (!LOAD_RELAXED(recording.is_instrumented) || this_thread.is_ignored)
        return;
    const struct runtime *runtime = find_thrower(address, found);
    /* A fiber may have brought its calls to a thread that has made none. */
    struct recorder *recorder = !runtime         ? NULL
                                : fibers_exist() ? recorder_attach(LOST_CALLS, 0)
                                                 : recorder_active();
    if (recorder && recorder_is_idle(recorder) && !stack_has_interrupted_hook(&recorder->stack))
        note_throw(recorder, runtime, sp);
}

bool exceptions_is_in_flight(const struct recorder *recorder, const struct frame *frame)
{
    unsigned uncaught = 0;
    if (!recorder->uncaught)
        return false;
    if (image_is_permanent(recorder->uncaught_image))
        return *recorder->uncaught >= frame->uncaught;
    return image_is_loaded(recorder->uncaught_image) &&
           memory_copy(&uncaught, (uintptr_t)recorder->uncaught, sizeof uncaught) &&
           uncaught >= frame->uncaught;
}
