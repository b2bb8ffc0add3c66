#include "perf/copied_stack.h"

#include <string.h>
#include <unistd.h>

#include "perf/kernel_code.h"

#define WORD sizeof(uintptr_t)
#define RED_ZONE_BYTES 128

enum {
    MOST_KERNEL_FRAMES = 128,
};

/* Addresses that the kernel has found by frame pointers: where the code was, and then where it returns to. */
struct chain {
    const uint64_t *addresses;
    size_t length;
};

struct copy {
    struct foreign_memory memory;
    struct chain kernel, user;
    struct registers registers; /* with a pc of 0 if there are none that can be used */
    const uint8_t *stack;
    size_t stack_bytes, room_bytes;
    size_t wanted_bytes; /* by a walk, if the room would have held them */
};

/* Working space. */
static struct walker walker;
static uint8_t stack_window[256];
static struct machine_frame machine_frames[SAMPLE_MAX_DEPTH];
static _Alignas(struct sample) uint8_t sample_memory[SAMPLE_MAX_BYTES];

static void load_registers(struct registers *registers, const uint64_t *values)
{
#ifdef __x86_64__
    static const uint8_t places[] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16};
    for (unsigned number = 0; number < ARRAY_LEN(places); number++)
        registers_set(registers, number, values[places[number]]);
    registers->pc = values[8];
#else
    for (unsigned number = 0; number < REGISTERS; number++)
        registers_set(registers, number, values[number]);
    registers->pc = values[REGISTERS];
#endif
    registers->pc_is_exact = true;
}

static struct chain chain_of(const struct sample_record *record, uint64_t context)
{
    const uint64_t *start = record->chain, *end = start + record->chain_length;
    while (start < end && *start++ != context)
        continue;
    struct chain chain = {start, 0};
    while (start + chain.length < end && start[chain.length] < (uint64_t)PERF_CONTEXT_MAX)
        chain.length++;
    return chain;
}

/* The rules of an epilogue point below the stack pointer, where nothing is copied. The one register that a
 * walk needs from there has just been restored. */
static bool read_stack(struct foreign_memory *memory, void *to, uintptr_t address, size_t bytes)
{
    struct copy *copy = (struct copy *)memory;
    uintptr_t sp = copy->registers.values[REGISTER_SP];
    if (address + RED_ZONE_BYTES - sp >= RED_ZONE_BYTES + copy->stack_bytes) {
        copy->wanted_bytes = address - sp < copy->room_bytes ? address - sp : copy->wanted_bytes;
        return false;
    }
    memset(to, 0, bytes);
    size_t done = 0;
    for (; address + done < sp && done + WORD <= bytes; done += WORD)
        memcpy((char *)to + done, &copy->registers.values[REGISTER_FP], WORD);
    size_t offset = address + done - sp;
    if (offset < copy->stack_bytes)
        memcpy((char *)to + done, copy->stack + offset, MIN(bytes - done, copy->stack_bytes - offset));
    return true;
}

static struct copy parse(const struct sample_record *record)
{
    struct copy copy = {.memory.copy = read_stack,
                        .kernel = chain_of(record, (uint64_t)PERF_CONTEXT_KERNEL),
                        .user = chain_of(record, (uint64_t)PERF_CONTEXT_USER)};
    const uint64_t *at = record->chain + record->chain_length;
    if (*at++ != PERF_SAMPLE_REGS_ABI_64)
        return copy;
    load_registers(&copy.registers, at);
    at += __builtin_popcountll(RECORD_REGISTERS);
    copy.room_bytes = *at++;
    copy.stack = (const uint8_t *)at;
    copy.stack_bytes = copy.room_bytes ? at[copy.room_bytes / WORD] : 0;
    return copy;
}

/* The return addresses that the kernel found from the frame record at `fp` on, if its chain leads there. */
static struct chain chain_from(const struct copy *copy, uintptr_t fp)
{
    uintptr_t record = copy->registers.values[REGISTER_FP];
    for (size_t i = 1; i < copy->user.length; i++) {
        if (record == fp)
            return (struct chain){copy->user.addresses + i, copy->user.length - i};
        if (!reader_read(&walker.stack, record, &record, WORD))
            break;
    }
    return (struct chain){0};
}

/* The copy may end too soon, or be of another stack than the callers are on, as when Go calls its runtime. */
static enum walk_end walk_copy(struct copy *copy, struct trace *trace)
{
    walker.start = copy->registers;
    walker.stack = (struct memory_reader){
        .window = stack_window, .window_bytes = sizeof stack_window, .foreign = &copy->memory};
    enum walk_end end = walk(&walker, &(struct trace){0}, trace);
    struct chain rest =
        end == WALK_LOST ? chain_from(copy, walker.now.values[REGISTER_FP]) : (struct chain){0};
    return rest.length ? walk_on_by_chain(&walker, trace, rest.addresses, rest.length) : end;
}

/* Code may have been loaded by a thread that has no tap. */
static enum walk_end walk_loaded_code(struct loaded_code *code, struct copy *copy, struct trace *trace)
{
    enum walk_end end = walk_copy(copy, trace);
    for (const struct machine_frame *frame = trace->frames; frame < trace->frames + trace->depth; frame++)
        if (!frame->location.image && loaded_code_relist(code, frame->address))
            return walk_copy(copy, trace);
    return end;
}

/* The kernel stops copying at a page that has never been touched, as in a large buffer on the stack. Reading
 * it maps the shared page of zeros, which takes no memory, and lets later copies pass. */
static void fill_holes(struct loaded_code *code, const struct copy *copy)
{
    uintptr_t sp = copy->registers.values[REGISTER_SP];
    for (size_t at = copy->stack_bytes;
         at < copy->wanted_bytes && code->memory.copy(&code->memory, &(char){0}, sp + at, 1);)
        at += (size_t)getpagesize();
}

static void add_kernel_frames(struct sample *sample, struct chain chain)
{
    struct location *locations = (struct location *)sample_locations(sample);
    for (size_t i = MIN(chain.length, MOST_KERNEL_FRAMES); i-- > 0;) {
        struct location location = kernel_code_locate(chain.addresses[i] - (i > 0));
        if (location.image || !sample->depth || !location_equals(locations[sample->depth - 1], location))
            locations[sample->depth++] = location;
    }
}

struct sample *copied_stack_walk(struct thread *thread, const struct sample_record *record)
{
    struct loaded_code *code = &thread->process->code;
    struct sample *sample = (struct sample *)sample_memory;
    struct trace trace = {.frames = machine_frames, .capacity = SAMPLE_MAX_DEPTH - MOST_KERNEL_FRAMES};
    struct copy copy = parse(record);
    walker.space = loaded_code_enter_as_known(code, thread->tid);
    enum walk_end end = walker.space && copy.registers.pc ? walk_loaded_code(code, &copy, &trace) : WALK_LOST;
    if (end == WALK_LOST)
        fill_holes(code, &copy);
    /* During exec and exit, there is no program to have called the kernel. */
    bool has_no_caller = end == WALK_LOST && (!trace.depth || !trace.frames->location.image) &&
                         (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (has_no_caller) {
        *trace.frames = (struct machine_frame){.location = LOCATION_KERNEL};
        trace.depth = 1;
        end = WALK_WHOLE;
    }
    sample_write(sample, &code->space, &(struct counted_calls){0}, &(struct trace){0}, &trace, end);
    add_kernel_frames(sample, copy.kernel);
    sample->labels = thread->shared ? LOAD_RELAXED(thread->shared->labels) : 0;
    return sample;
}
