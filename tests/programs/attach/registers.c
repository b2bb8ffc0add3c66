/* registers spin|sleep|epoll: holds a pattern in every register while it spins or waits, and aborts if one
 * has changed, or anything else that belongs to the thread. It prints a line after each check. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "../program.h"

/* The first registers are those of a system call: its number and its arguments. With no number, the routine
 * counts the first argument down to 0. */
struct state {
    uint64_t general[32];
    _Alignas(64) uint8_t vector[4096];
};

struct state before, after;

/* clang-format off */
#ifdef __x86_64__
void hold(void);
enum { GENERAL = 17 }; /* with the flags and the red zone */
#define EACH(step) step(rax, 0) step(rdi, 1) step(rsi, 2) step(rdx, 3) step(r10, 4) step(r8, 5) step(r9, 6) \
    step(rbx, 7) step(rbp, 8) step(r12, 9) step(r13, 10) step(r14, 11) step(r15, 12) step(r11, 13) step(rcx, 14)
#define LOAD(name, index) "mov before+8*" #index "(%rip), %" #name "\n"
#define STORE(name, index) "mov %" #name ", after+8*" #index "(%rip)\n"
#define VECTORS(instruction, state) "mov $0xe7, %eax; xor %edx, %edx;" instruction " " state "+256(%rip)\n"
#define KEEP(name) "push %" #name "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" #name ", 0\n"
__asm__(".text\nhold: .cfi_startproc\n" KEEP(rbx) KEEP(rbp) KEEP(r12) KEEP(r13) KEEP(r14) KEEP(r15)
        VECTORS("xrstor64", "before")
        "mov before+8*16(%rip), %rax; mov %rax, -128(%rsp)\n"
        "cmpq $0, before(%rip); stc; std\n" EACH(LOAD)
        "jnz 2f; mov %rdi, %rcx\n1: loop 1b; jmp 3f\n2: syscall\n3:\n" EACH(STORE)
        "mov -128(%rsp), %rax; mov %rax, after+8*16(%rip)\n"
        "pushfq; pop %rax; and $0x401, %eax; mov %rax, after+8*15(%rip); cld\n"
        VECTORS("xsave64", "after")
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n.cfi_endproc");

/* What the processor keeps of the pattern is learnt from one run of the routine. */
static void make_pattern(void)
{
    memcpy(before.vector, &(uint16_t){0x27f}, 2); /* x87 and SSE round in unusual ways */
    memset(before.vector + 2, 0, 30);
    memcpy(before.vector + 24, &(uint32_t){0x7f80}, 4);
    memset(before.vector + 512, 0, 64);
    before.vector[512] = __builtin_cpu_supports("avx512f") ? 0xe7 : __builtin_cpu_supports("avx") ? 7 : 3;
    before.general[15] = 0x401;
}

static void forget_scratch(struct state *state, long call)
{
    state->general[0] = state->general[14] = 0;
    if (call)
        state->general[13] = 0;
}
#else
enum { GENERAL = 29 };
#define EACH(step) step(x8, 0) step(x0, 1) step(x1, 2) step(x2, 3) step(x3, 4) step(x4, 5) step(x5, 6) \
    step(x6, 7) step(x7, 8) step(x9, 9) step(x10, 10) step(x11, 11) step(x12, 12) step(x13, 13) step(x14, 14) \
    step(x15, 15) step(x16, 16) step(x17, 17) step(x18, 18) step(x19, 19) step(x20, 20) step(x21, 21) \
    step(x22, 22) step(x23, 23) step(x24, 24) step(x25, 25) step(x26, 26) step(x27, 27)
#define LOAD(name, index) "ldr " #name ", [x28, #8*" #index "]\n"
#define STORE(name, index) "str " #name ", [x28, #8*" #index "]\n"
#define VECTORS(instruction) "add x0, x28, #256\n.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20," \
    "21,22,23,24,25,26,27,28,29,30,31\n" instruction " q\\n, [x0], #16\n.endr\n"
__asm__(".text\n.globl hold_all\nhold_all: .cfi_startproc\nadrp x28, before; add x28, x28, :lo12:before\n"
        VECTORS("ldr") "ldr x0, [x28, #8*28]; msr nzcv, x0\n" EACH(LOAD)
        "cbnz x8, 2f\n1: sub x0, x0, #1; cbnz x0, 1b; b 3f\n2: svc #0\n"
        "3: adrp x28, after; add x28, x28, :lo12:after\n" EACH(STORE)
        "mrs x0, nzcv; str x0, [x28, #8*28]\n" VECTORS("str") "ret\n.cfi_endproc");

/* Called through a pointer, so that the compiler keeps nothing in the other registers either. */
static void call_hold_all(void)
{
    __asm__ volatile("bl hold_all" ::: "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
                     "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15", "memory");
}

static void (*volatile hold)(void) = call_hold_all;

static void make_pattern(void)
{
    before.general[28] = 0xa0000000;
}

static void forget_scratch(struct state *state, long call)
{
    (void)call;
    state->general[0] = state->general[1] = 0;
}
#endif
/* clang-format on */

static void set_call(const char *mode)
{
    static struct timespec length = {0, 20000000};
    static struct epoll_event event;
    uint64_t spin[6] = {0, 20000000}, sleep[6] = {SYS_nanosleep, (uintptr_t)&length},
             epoll[6] = {SYS_epoll_pwait, (uint64_t)epoll_create1(0), (uintptr_t)&event, 1, 20};
    memcpy(before.general,
           strcmp(mode, "spin") == 0    ? spin
           : strcmp(mode, "sleep") == 0 ? sleep
                                        : epoll,
           sizeof spin);
}

int main(int argc, char **argv)
{
    static char signal_stack[1 << 16];
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    CHECK(argc == 2 && sigaltstack(&stack, NULL) == 0);
    for (size_t i = 0; i < sizeof before; i++)
        ((uint8_t *)&before)[i] = (uint8_t)rand();
    make_pattern();
    set_call(argv[1]);
    long call = (long)before.general[0];
    hold();
    static struct state expected;
    expected = after;
    memcpy(expected.general, before.general, sizeof expected.general);
    forget_scratch(&expected, call);

    setlinebuf(stdout);
    for (puts("ready");; puts("the same")) {
        CHECK(!dlopen("/nowhere", RTLD_NOW));
        errno = ENOTTY;
        hold();
        CHECK(errno == ENOTTY);
        forget_scratch(&after, call);
        CHECK(memcmp(after.general, expected.general, GENERAL * sizeof(uint64_t)) == 0);
        CHECK(memcmp(after.vector, expected.vector, sizeof after.vector) == 0);
        const char *message = dlerror();
        CHECK(message && strstr(message, "/nowhere"));
        CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == signal_stack);
    }
}
