// Hosts whose code an unwinder cannot follow, or must not get in the way of. All run under a storm.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdint>
#include <random>

#include "host.h"

extern "C" void __register_frame(void *frames);
extern "C" void __deregister_frame(void *frames);

static char **arguments;

using Run = void (*)(long us);

KEPT void run_plugin(const char *path, long us)
{
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    auto run = reinterpret_cast<Run>(dlsym(plugin, "plugin_run"));
    run(us);
    CHECK(dlclose(plugin) == 0);
}

KEPT void runs_plugins()
{
    for (char **path = arguments + 3; *path; path++)
        run_plugin(*path, strtol(arguments[2], nullptr, 10));
}

KEPT void thrower()
{
    throw 7;
}

KEPT void throws()
{
    FOR_CPU_US (BUSY_US) {
        try {
            thrower();
            abort();
        } catch (int thrown) {
            CHECK(thrown == 7);
        }
    }
}

// From then on, libgcc's unwinder takes a lock, and allocates while it has it.
KEPT void registers_frames()
{
    struct {
        uint32_t cie_length = 12, cie_id = 0;
        uint8_t cie[8] = {1, 0, 1, 0x78, 16};
        uint32_t fde_length = 20, back_to_cie = 20;
        uint64_t start = 0x1000, length = 16;
        uint32_t end = 0;
    } frames;
    FOR_CPU_US (BUSY_US) {
        __register_frame(&frames);
        try {
            thrower();
        } catch (int) {
            __deregister_frame(&frames);
        }
    }
}

KEPT void holds_the_loaders_lock()
{
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return busy(), 1; }, nullptr);
}

#ifdef __x86_64__
// Two functions to be copied, which spin and then call their argument, and one that spins with the
// return address, frame pointer and stack pointer that it is given, which its unwind rules deny.
asm(R"(
    .pushsection .text
framed:
    push %rbp
    mov %rsp, %rbp
    sub $64, %rsp
    mov $300000, %ecx
1:  dec %ecx
    jnz 1b
    call *%rdi
    leave
    ret
frameless:
    push %rbp
    push $0
    push $0
    mov $300000, %ebp
1:  dec %ebp
    jnz 1b
    call *%rdi
    add $16, %rsp
    pop %rbp
    ret

    .type spin_astray, @function
spin_astray:
    .cfi_startproc
    mov %rbp, %r8
    mov %rsp, %r9
    xchg %rdi, (%rsp)
    mov %rsi, %rbp
    test %rdx, %rdx
    cmovnz %rdx, %rsp
    mov $20000, %ecx
1:  dec %ecx
    jnz 1b
    mov %r9, %rsp
    mov %r8, %rbp
    mov %rdi, (%rsp)
    ret
    .cfi_endproc
    .size spin_astray, . - spin_astray
    .popsection
)");
extern "C" const char framed[], frameless[];
extern "C" void spin_astray(uintptr_t return_address, uintptr_t fp, uintptr_t sp_or_zero);

KEPT void called_back()
{
    work_for_us(50);
}

KEPT void run_generated(const char *code)
{
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED && mprotect(memcpy(page, code, 64), 4096, PROT_READ | PROT_EXEC) == 0);
    FOR_CPU_US (BUSY_US)
        reinterpret_cast<void (*)(void (*)())>(page)(called_back);
}

KEPT void generates_code_with_frame_pointers()
{
    run_generated(framed);
}

KEPT void generates_code_without()
{
    run_generated(frameless);
}

static std::atomic<uintptr_t> plugin_code;
static std::atomic<bool> is_over;

KEPT void *load_and_unload(void *)
{
    pthread_setname_np(pthread_self(), "loader");
    while (!is_over) {
        void *plugin = dlopen(arguments[2], RTLD_NOW);
        CHECK(plugin);
        plugin_code = reinterpret_cast<uintptr_t>(dlsym(plugin, "plugin_run"));
        CHECK(dlclose(plugin) == 0);
    }
    return nullptr;
}

KEPT void goes_astray()
{
    pthread_t loader = start_thread(load_and_unload, nullptr);
    std::mt19937_64 random;
    auto guard = reinterpret_cast<uintptr_t>(map_stack(4096).ss_sp);
    uintptr_t landmarks[] = {0, 0, guard, uintptr_t(&random), uintptr_t(&printf), uintptr_t(&goes_astray),
                             0, 0};
    auto wild = [&] {
        landmarks[0] = landmarks[1] = plugin_code;
        landmarks[6] = random();
        return landmarks[random() % 8] + random() % 512 - 256;
    };
    FOR_CPU_US (4 * BUSY_US)
        for (int i = 0; i < 10; i++)
            spin_astray(wild(), wild(), i % 4 ? 0 : wild());
    is_over = true;
    join(loader);
}

// A thread's own stack is read with no check, and this one has no guard page to show where it ends.
static char *arena;
static const size_t PART_BYTES = 128 << 10;

KEPT void *stray_below_own_stack(void *)
{
    int storm = storm_begin();
    auto lowest = reinterpret_cast<uintptr_t>(arena);
    FOR_CPU_US (BUSY_US / 2)
        spin_astray(0, 0, lowest + PART_BYTES / 2);
    CHECK(munmap(arena + PART_BYTES, PART_BYTES) == 0);
    // In code with no rules, the frame pointer is all there is to go by.
    *reinterpret_cast<uintptr_t *>(arena + PART_BYTES / 2) = 0x1000;
    FOR_CPU_US (BUSY_US / 2)
        spin_astray(0, lowest + PART_BYTES * 3 / 2, lowest + PART_BYTES / 2);
    storm_end(storm);
    return nullptr;
}

KEPT void frees_a_stack_next_to_a_threads()
{
    arena = static_cast<char *>(map_stack(3 * PART_BYTES).ss_sp);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, arena + 2 * PART_BYTES, PART_BYTES);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, stray_below_own_stack, nullptr) == 0);
    join(thread);
}
#endif

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): they are all caught.
{
    arguments = argv;
    storm_begin();
    MODE(runs_plugins);
    MODE(throws);
    MODE(registers_frames);
    MODE(holds_the_loaders_lock);
#ifdef __x86_64__
    MODE(generates_code_with_frame_pointers);
    MODE(generates_code_without);
    MODE(goes_astray);
    MODE(frees_a_stack_next_to_a_threads);
#endif
    return 2;
}
