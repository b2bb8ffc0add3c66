#include "sources/patch/values.h"

#include "base/memory_reader.h"
#include "record/calls.h"
#include "record/hooks.h"
#include "record/values.h"

#define SMALLEST_PAGE_BYTES (4 * KIB)
/* A read by the kernel costs the same up to about this size, and the next value is often a field nearby. */
#define WINDOW_BYTES 256

/* A frame's stack pointer is below its caller's. On aarch64 a call does not move it, so the hook has. */
#ifdef __x86_64__
#define HOOK_BELOW_ENTRY_BYTES 0
#else
#define HOOK_BELOW_ENTRY_BYTES LEVEL_FRAME_BYTES
#endif

/* One call's values, at its entry or its exit. */
struct occasion {
    const uintptr_t *registers;
    uintptr_t sp;
    struct memory_reader reader;
};

static void record_text(const struct occasion *occasion, const struct plan_value *value, const char *text)
{
    values_record_text((uintptr_t)value->name, text, occasion->sp);
}

static bool read_bytes(struct occasion *occasion, uintptr_t address, void *to, size_t bytes)
{
    /* A null pointer is the usual bad one, and needs no system call. */
    const uint8_t *from = address < SMALLEST_PAGE_BYTES ? NULL : reader_at(&occasion->reader, address, bytes);
    for (size_t i = 0; from && i < bytes; i++)
        ((uint8_t *)to)[i] = ((const volatile uint8_t *)from)[i];
    return from;
}

static bool read_word(struct occasion *occasion, const struct plan_value *value, uint64_t *word)
{
    *word = value->source == VALUE_FROM_STACK  ? occasion->sp + HOOK_BELOW_ENTRY_BYTES
            : value->source == VALUE_FROM_ZERO ? 0
                                               : occasion->registers[value->source % 32];
    unsigned count = MIN(value->read_count, PLAN_MOST_READS);
    for (unsigned i = 0; i < count; i++) {
        size_t bytes = i + 1 < count ? sizeof *word : MIN(value->size_bytes, sizeof *word);
        uintptr_t address = *word + (uintptr_t)(intptr_t)value->offsets[i];
        *word = bytes ? 0 : address;
        if (bytes && !read_bytes(occasion, address, word, bytes))
            return false;
    }
    return true;
}

/* A byte at a time, since the page after its end may not be mapped. */
static void record_string(struct occasion *occasion, const struct plan_value *value, uintptr_t address)
{
    char text[SUMMARY_TEXT_BYTES + 1];
    size_t most = value->most_chars ? MIN(value->most_chars, SUMMARY_TEXT_BYTES) : SUMMARY_TEXT_BYTES,
           length = 0;
    for (; length < most; length++) {
        if (!read_bytes(occasion, address + length, &text[length], 1))
            return record_text(occasion, value, address ? "(unreadable)" : "(null)");
        if (!text[length])
            break;
    }
    text[length] = '\0';
    record_text(occasion, value, text);
}

static const char *find_enumerator(const struct plan_enumerator *first, size_t count, int64_t number)
{
    while (count) {
        const struct plan_enumerator *middle = first + count / 2;
        if (middle->number == number)
            return middle->name;
        first = middle->number < number ? middle + 1 : first;
        count = middle->number < number ? (count - 1) / 2 : count / 2;
    }
    return NULL;
}

/* Writes backwards from `end`, and returns the start. */
static const char *write_number(const struct plan_value *value, uint64_t number, char *end)
{
    bool is_negative = value->format == VALUE_ENUMERATOR && (int64_t)number < 0;
    unsigned base = value->format == VALUE_HEX ? 16 : 10;
    uint64_t rest = is_negative ? -number : number;
    *--end = '\0';
    do
        *--end = "0123456789abcdef"[rest % base];
    while (rest /= base);
    if (base == 16)
        *--end = 'x', *--end = '0';
    if (is_negative)
        *--end = '-';
    return end;
}

static void record_number(const struct occasion *occasion, const struct plan_value *value,
                          const struct plan_enumerator *enumerators, uint64_t number)
{
    uintptr_t id = (uintptr_t)value->name;
    enum site_kind kind = patch_value_kind(value, number);
    if (kind != SITE_TEXT)
        return values_record(id, kind, number, 1, occasion->sp);
    if (values_record_quickly(id, kind, number, 1, occasion->sp))
        return;
    char digits[sizeof "-18446744073709551615"];
    const char *name = value->format == VALUE_FUNCTION
                           ? "(null)"
                           : find_enumerator(enumerators, value->enumerator_count, (int64_t)number);
    values_record_named(id, number, name ? name : write_number(value, number, digits + sizeof digits),
                        occasion->sp);
}

static void record(struct occasion *occasion, const struct plan_value *value,
                   const struct plan_enumerator *enumerators)
{
    uint64_t word;
    if (!occasion->registers)
        record_text(occasion, value, "(tail call)");
    else if (!read_word(occasion, value, &word))
        record_text(occasion, value, "(unreadable)");
    else if (value->format == VALUE_STRING)
        record_string(occasion, value, word);
    else
        record_number(occasion, value, enumerators, patch_value_bits(value, word));
}

HOOK_PART void patch_values_record(const struct plan *plan, bool is_at_exit, const uintptr_t registers[32],
                                   uintptr_t sp)
{
    /* Only the page of the stack that this thread is running on is sure to be readable, and to stay so. */
    uintptr_t page = (sp - 1) & ~(SMALLEST_PAGE_BYTES - 1);
    uint8_t window[WINDOW_BYTES];
    struct occasion occasion = {
        registers,
        sp,
        {.start = page, .end = page + SMALLEST_PAGE_BYTES, .window = window, .window_bytes = sizeof window}};
    const struct plan_enumerator *enumerators = plan_enumerators(plan);
    for (const struct plan_value *value = plan_values(plan); value < plan_values(plan) + plan->value_count;
         value++) {
        if (value->is_at_exit == is_at_exit)
            record(&occasion, value, enumerators);
        enumerators += value->enumerator_count;
    }
}
