#include "sources/patch/code_writer.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/memory_reader.h"
#include "sources/patch/code_mappings.h"
#include "sources/patch/page_copies.h"

#define LOWEST_ADDRESS MIB
/* The break may be anywhere in the 1 GiB after the program, where most relays would go. When it can grow no
 * further, malloc goes on with mmap. */
#define HEAP_ROOM_BYTES (64 * MIB)
#define LEAST_STACK_ROOM_BYTES (128 * MIB)
#define MOST_STACK_ROOM_BYTES (1024 * MIB)

/* One call to change the protection takes as long as this many more pages in it do. */
#define PAGES_PER_CALL 100

static struct span open_spans[32];
static size_t open_count;
static bool drops_copies;

static bool is_open(uintptr_t page)
{
    for (size_t i = open_count; i-- > 0;)
        if (page >= open_spans[i].start && page < open_spans[i].end)
            return true;
    return false;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~((uintptr_t)getpagesize() - 1);
}

static void close_spans(void)
{
    for (; open_count; open_count--) {
        struct span span = open_spans[open_count - 1];
        KERNEL(mprotect, span.start, span.end - span.start, PROT_CODE);
    }
}

void code_close(void)
{
    close_spans();
    page_copies_drop();
    code_mappings_end_change();
}

static void note_open(struct span span)
{
    open_spans[open_count++] = span;
}

/* Before a write, and never in the middle of one, which may cross into a second page. */
static void make_room(void)
{
    if (open_count + 2 > ARRAY_LEN(open_spans))
        close_spans();
}

static bool open_span(struct span span)
{
    long error = KERNEL(mprotect, span.start, span.end - span.start, PROT_CODE | PROT_WRITE);
    if (error)
        errno = (int)-error;
    else
        note_open(span);
    return !error;
}

/* Has the kernel add 0 to a word there. Code that the host has made writable must stay so. */
static bool is_writable(uintptr_t page)
{
    uint32_t nobody = 0;
    return KERNEL(futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                  FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1)) >= 0;
}

/* A mapping must have been written to while it was open whole. The kernel can then join a page to the rest
 * again as it is closed; otherwise each would stay a mapping of its own. */
static bool prepare_mapping(struct span page)
{
    struct span whole = code_mappings_add(page)->span;
    long error = KERNEL(mprotect, whole.start, whole.end - whole.start, PROT_CODE | PROT_WRITE);
    if (error) {
        errno = (int)-error;
        return false;
    }
    is_writable(page.start);
    KERNEL(mprotect, whole.start, whole.end - whole.start, PROT_CODE);
    return true;
}

/* The page, or with it all that is about to be written in its mapping, if that is quicker. */
static struct span span_to_open(struct code_mapping *mapping, struct span page)
{
    if (!mapping || mapping->expected_writes < 2 || drops_copies)
        return page;
    struct span all = {MIN(mapping->expected.start, page.start), MAX(mapping->expected.end, page.end)};
    size_t pages = (all.end - all.start) / (size_t)getpagesize(), calls = mapping->expected_writes;
    mapping->expected_writes = 0;
    return pages < (calls - 1) * PAGES_PER_CALL && code_mapping_is_intact(mapping) ? all : page;
}

static bool open_hosts_page(struct span page)
{
    if (is_writable(page.start))
        return true;
    if (drops_copies)
        page_copies_note(page.start);
    struct code_mapping *mapping = code_mappings_find(page.start);
    return (mapping || prepare_mapping(page)) && open_span(span_to_open(mapping, page));
}

void code_expect_write(uintptr_t address)
{
    struct code_mapping *mapping = code_mappings_find(address);
    if (!mapping)
        return;
    struct span page = {page_of(address), page_of(address) + (size_t)getpagesize()},
                old = mapping->expected_writes++ ? mapping->expected : page;
    mapping->expected = (struct span){MIN(old.start, page.start), MAX(old.end, page.end)};
}

void code_drop_copies(bool drops)
{
    drops_copies = drops;
}

bool code_drops_copies(void)
{
    return drops_copies;
}

static bool open_pages(const void *code, size_t bytes, bool (*open_page)(struct span page))
{
    make_room();
    for (uintptr_t start = page_of((uintptr_t)code); start < (uintptr_t)code + bytes;
         start += (size_t)getpagesize()) {
        struct span page = {start, start + (size_t)getpagesize()};
        if (!is_open(start) && !open_page(page))
            return false;
    }
    return true;
}

bool code_open(const void *code, size_t bytes)
{
    return open_pages(code, bytes, open_hosts_page);
}

bool code_open_own(const void *code, size_t bytes)
{
    return open_pages(code, bytes, open_span);
}

static bool is_in_hosts_way(struct span span)
{
    extern void *__curbrk __attribute__((visibility("default")));
    uintptr_t heap_end = (uintptr_t)(__curbrk ? __curbrk : sbrk(0));
    uint64_t stack_bytes = MIN(kernel_limit(RLIMIT_STACK), MOST_STACK_ROOM_BYTES) + LEAST_STACK_ROOM_BYTES;
    return span.start < LOWEST_ADDRESS || (span.end > heap_end && span.start < heap_end + HEAP_ROOM_BYTES) ||
           (span.start < main_stack_end() && span.end + stack_bytes > main_stack_end());
}

static void *map_at(uintptr_t start, size_t bytes)
{
    errno = EEXIST;
    if (start > INTPTR_MAX || is_in_hosts_way((struct span){start, start + bytes}))
        return NULL;
    make_room();
    long result = KERNEL(mmap, start, bytes, PROT_CODE | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if ((uintptr_t)result == start) {
        note_open((struct span){start, start + bytes});
        return (void *)start;
    }
    if (kernel_address(result)) /* An old kernel or an emulator takes the address for a hint. */
        KERNEL(munmap, result, bytes);
    else if (result != -ENOMEM)
        errno = (int)-result;
    return NULL;
}

void *code_map(uintptr_t best, uintptr_t low, uintptr_t high, size_t bytes)
{
    best = page_of(best);
    void *code = map_at(best, bytes);
    for (uintptr_t distance = bytes; !code && errno == EEXIST && distance <= high - page_of(low);
         distance += MAX(bytes, page_of(distance / 4))) {
        if (best - page_of(low) >= distance)
            code = map_at(best - distance, bytes);
        if (!code && errno == EEXIST && best + distance < high)
            code = map_at(best + distance, bytes);
    }
    return code;
}

#ifdef __x86_64__
void code_replace(uint8_t *code, const uint8_t *bytes, size_t count)
{
    union block {
        uint64_t halves[2];
        uint8_t bytes[16];
    } *block = (union block *)((uintptr_t)code & ~(uintptr_t)15), old = *block, new;
    /* NOLINTNEXTLINE(bugprone-infinite-loop): it cannot see what the assembly sets. */
    for (bool is_done = false; !is_done;) {
        new = old;
        for (size_t i = 0; i < count; i++)
            new.bytes[(uintptr_t)code % 16 + i] = bytes[i];
        __asm__ volatile("lock cmpxchg16b %1"
                         : "=@ccz"(is_done), "+m"(*block), "+a"(old.halves[0]), "+d"(old.halves[1])
                         : "b"(new.halves[0]), "c"(new.halves[1]));
    }
}
#else
void code_replace(uint8_t *code, const uint8_t *bytes, size_t count)
{
    uint32_t instruction;
    __builtin_memcpy(&instruction, bytes, sizeof instruction);
    STORE_RELEASE(*(_Atomic uint32_t *)code, instruction);
    __builtin___clear_cache((char *)code, (char *)code + count);
}
#endif
