#include "unwind/cfi.h"

#define LONGEST_RECORD_BYTES MIB

enum {
    POINTER_FORMAT = 0x0f,
    POINTER_BASE = 0x70,
    POINTER_FROM_PC = 0x10,
};

enum instruction {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE,
    /* These have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* What several functions' descriptions share: a CIE. */
struct common {
    uint64_t code_factor, data_factor, return_column;
    uint8_t pointer_encoding, table_encoding;
    bool has_augmentation;
    struct cursor instructions;
};

struct program {
    struct cfi *cfi;
    const struct common *common;
    struct cursor cursor;
    uintptr_t location;
    unsigned remembered;
};

static bool search_index(struct memory_reader *reader, uintptr_t index, uintptr_t address,
                         struct cfi_entry *found)
{
    struct cfi_index_header header;
    if (!index || !reader_read(reader, index, &header, sizeof header) || header.form != CFI_USUAL_INDEX)
        return false;
    uint32_t low = 0;
    for (uint32_t high = header.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct cfi_entry entry;
        if (!reader_read(reader, index + sizeof header + middle * sizeof entry, &entry, sizeof entry))
            return false;
        if (entry.function <= (intptr_t)(address - index)) {
            low = middle + 1;
            *found = entry;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

static bool search_made_index(const struct cfi_index *index, uintptr_t offset, struct cfi_entry *found)
{
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (index->entries[middle].function <= (intptr_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low)
        *found = index->entries[low - 1];
    return low;
}

uintptr_t cfi_function_before(struct memory_reader *reader, uintptr_t index, uintptr_t address)
{
    struct cfi_entry entry;
    return search_index(reader, index, address, &entry) ? index + (uintptr_t)entry.function : 0;
}

static uintptr_t read_pointer(struct cursor *cursor, uint8_t encoding)
{
    uintptr_t base = (encoding & POINTER_BASE) == POINTER_FROM_PC ? cursor->at : 0;
    bool is_signed = encoding & 8;
    unsigned size = encoding & 7; /* a pointer, LEB128, or 2, 4 or 8 bytes */
    if (size == 1)
        return base + cursor_leb128(cursor, is_signed);
    cursor->has_failed |= size > 4;
    size_t bytes = size == 2 ? 2 : size == 3 ? 4 : 8;
    return base + (is_signed ? (uint64_t)cursor_signed(cursor, bytes) : cursor_unsigned(cursor, bytes));
}

uint64_t cfi_read_offset(struct cursor *cursor, uint8_t encoding, uint64_t first_address)
{
    uintptr_t at = cursor->at, value = read_pointer(cursor, encoding & POINTER_FORMAT);
    return !value ? 0 : (encoding & POINTER_BASE) == POINTER_FROM_PC ? at + value : value - first_address;
}

/* What follows a record's length. */
static struct cursor open_record(struct memory_reader *reader, uintptr_t address)
{
    struct cursor cursor = {reader, address, address + LONGEST_RECORD_BYTES, false};
    return cursor_take(&cursor, cursor_unsigned(&cursor, 4));
}

static bool read_augmentation(struct cfi *cfi, struct common *common, struct cursor letters,
                              struct cursor data)
{
    for (uint64_t letter; (letter = cursor_unsigned(&letters, 1));) {
        if (letter == 'R')
            common->pointer_encoding = (uint8_t)cursor_unsigned(&data, 1);
        else if (letter == 'P')
            read_pointer(&data, (uint8_t)cursor_unsigned(&data, 1));
        else if (letter == 'L')
            common->table_encoding = (uint8_t)cursor_unsigned(&data, 1);
        else if (letter == 'S')
            cfi->is_signal_frame = true;
    }
    return !data.has_failed;
}

static bool read_common(struct cfi *cfi, uintptr_t address, struct common *common)
{
    struct cursor cursor = open_record(cfi->reader, address);
    uint64_t id = cursor_unsigned(&cursor, 4), version = cursor_unsigned(&cursor, 1);
    struct cursor letters = cursor;
    uint64_t first_letter = cursor_unsigned(&letters, 1);
    while (cursor_unsigned(&cursor, 1))
        continue;
    if (id != 0 || (version != 1 && version != 3) || (first_letter && first_letter != 'z'))
        return false;

    *common = (struct common){.table_encoding = CFI_POINTER_OMITTED, .has_augmentation = first_letter};
    common->code_factor = cursor_uleb(&cursor);
    common->data_factor = cursor_sleb(&cursor);
    common->return_column = version == 1 ? cursor_unsigned(&cursor, 1) : cursor_uleb(&cursor);
    if (first_letter && !read_augmentation(cfi, common, letters, cursor_take(&cursor, cursor_uleb(&cursor))))
        return false;
    common->instructions = cursor;
    return !cursor.has_failed && common->return_column < REGISTERS;
}

uint32_t cfi_list_functions(struct cursor section, uint64_t first_address, struct cfi_entry *entries,
                            uint32_t most)
{
    struct cfi cfi = {.reader = section.reader};
    struct common common = {0};
    uintptr_t common_at = 0;
    uint32_t count = 0;
    while (cursor_has_more(&section) && count < most) {
        uintptr_t description = section.at;
        struct cursor record = cursor_take(&section, cursor_unsigned(&section, 4));
        uintptr_t link = record.at, back = cursor_unsigned(&record, 4);
        if (back && link - back != common_at)
            common_at = read_common(&cfi, link - back, &common) ? link - back : 0;
        if (!back || !common_at)
            continue;
        uintptr_t function = read_pointer(&record, common.pointer_encoding);
        function -= (common.pointer_encoding & POINTER_BASE) == POINTER_FROM_PC ? 0 : first_address;
        entries[count++] = (struct cfi_entry){(int32_t)function, (int32_t)description};
    }
    return count;
}

bool cfi_read_outline(struct memory_reader *reader, uintptr_t description, uint64_t first_address,
                      struct cfi_outline *outline)
{
    struct cfi cfi = {.reader = reader};
    struct common common;
    struct cursor cursor = open_record(reader, description);
    uintptr_t link = cursor.at;
    if (!read_common(&cfi, link - cursor_unsigned(&cursor, 4), &common))
        return false;
    read_pointer(&cursor, common.pointer_encoding);
    *outline = (struct cfi_outline){read_pointer(&cursor, common.pointer_encoding & POINTER_FORMAT), 0};
    if (common.table_encoding != CFI_POINTER_OMITTED && cursor_uleb(&cursor))
        outline->exception_table = cfi_read_offset(&cursor, common.table_encoding, first_address);
    return !cursor.has_failed;
}

/* Rules for registers that no walk needs, such as vector ones, are dropped. */
static void set_rule(struct program *program, uint64_t number, enum rule_kind kind, uint64_t value)
{
    if (number < REGISTERS)
        program->cfi->rules.registers[number] = (struct rule){(int32_t)value, (uint8_t)kind};
}

static void restore_rule(struct program *program, uint64_t number)
{
    if (number < REGISTERS)
        program->cfi->rules.registers[number] = program->cfi->initial.registers[number];
}

static uint64_t read_factored(struct program *program, bool is_signed)
{
    return cursor_leb128(&program->cursor, is_signed) * program->common->data_factor;
}

static uint64_t skip_expression(struct program *program)
{
    uintptr_t start = program->cursor.at;
    cursor_take(&program->cursor, cursor_uleb(&program->cursor));
    return start - program->cfi->index;
}

/* Runs an instruction whose first operand is the register that it is about. */
static bool run_on_register(struct program *program, enum instruction instruction)
{
    uint64_t number = cursor_uleb(&program->cursor);
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_rule(program, number, RULE_AT_OFFSET,
                 read_factored(program, instruction == CFA_OFFSET_EXTENDED_SF));
        return true;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_rule(program, number, RULE_IS_OFFSET, read_factored(program, instruction == CFA_VAL_OFFSET_SF));
        return true;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        set_rule(program, number, instruction == CFA_EXPRESSION ? RULE_AT_EXPRESSION : RULE_IS_EXPRESSION,
                 skip_expression(program));
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_rule(program, number, instruction == CFA_UNDEFINED ? RULE_UNDEFINED : RULE_SAME, 0);
        return true;
    case CFA_REGISTER:
        set_rule(program, number, RULE_IN_REGISTER, cursor_uleb(&program->cursor));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_rule(program, number);
        return true;
    default:
        return false;
    }
}

static bool run_extended(struct program *program, enum instruction instruction)
{
    struct cursor *cursor = &program->cursor;
    struct rules *rules = &program->cfi->rules;
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_SF || instruction == CFA_DEF_CFA_REGISTER)
        rules->cfa = (struct rule){(int32_t)cursor_uleb(cursor), RULE_IN_REGISTER};

    switch (instruction) {
    case CFA_NOP:
    case CFA_DEF_CFA_REGISTER:
    case CFA_NEGATE_RA_STATE: /* Every return address loses its signature anyway. */
        return true;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(cursor);
        return true;
    case CFA_SET_LOC:
        program->location = read_pointer(cursor, program->common->pointer_encoding);
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        program->location +=
            cursor_unsigned(cursor, 1U << (instruction - CFA_ADVANCE_LOC1)) * program->common->code_factor;
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_OFFSET:
        rules->cfa_offset = (int32_t)cursor_uleb(cursor);
        return true;
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_OFFSET_SF:
        rules->cfa_offset = (int32_t)read_factored(program, true);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        rules->cfa = (struct rule){(int32_t)skip_expression(program), RULE_IS_EXPRESSION};
        return true;
    case CFA_REMEMBER_STATE:
        if (program->remembered == CFI_REMEMBERED)
            return false;
        program->cfi->remembered[program->remembered++] = *rules;
        return true;
    case CFA_RESTORE_STATE:
        if (program->remembered == 0)
            return false;
        *rules = program->cfi->remembered[--program->remembered];
        return true;
    default:
        return run_on_register(program, instruction);
    }
}

/* Leaves the rules as they are at `address`. */
static bool run(struct program *program, uintptr_t address)
{
    while (cursor_has_more(&program->cursor) && program->location <= address) {
        uint64_t byte = cursor_unsigned(&program->cursor, 1), operand = byte & 0x3f;
        if (byte >= CFA_RESTORE)
            restore_rule(program, operand);
        else if (byte >= CFA_OFFSET)
            set_rule(program, operand, RULE_AT_OFFSET, read_factored(program, false));
        else if (byte >= CFA_ADVANCE_LOC)
            program->location += operand * program->common->code_factor;
        else if (!run_extended(program, (enum instruction)byte))
            return false;
    }
    return !program->cursor.has_failed;
}

bool cfi_find_rules(struct cfi *cfi, uintptr_t address)
{
    struct cfi_entry entry;
    struct common common;
    cfi->function = 0;
    cfi->is_signal_frame = false;
    if (cfi->made ? !search_made_index(cfi->made, address - cfi->index, &entry)
                  : !search_index(cfi->reader, cfi->index, address, &entry))
        return false;
    struct cursor cursor = open_record(cfi->reader, cfi->index + (uintptr_t)entry.description);
    uintptr_t link = cursor.at;
    if (!read_common(cfi, link - cursor_unsigned(&cursor, 4), &common))
        return false;

    read_pointer(&cursor, common.pointer_encoding); /* The index has already said where it starts. */
    uintptr_t start = cfi->index + (uintptr_t)entry.function;
    uint64_t size_bytes = read_pointer(&cursor, common.pointer_encoding & POINTER_FORMAT);
    if (common.has_augmentation)
        cursor_take(&cursor, cursor_uleb(&cursor));
    bool is_inside = address - start < size_bytes;
    cfi->function = is_inside ? start : start + size_bytes;

    cfi->rules = (struct rules){.cfa.kind = RULE_UNDEFINED};
    if (!is_inside || !run(&(struct program){cfi, &common, common.instructions, start, 0}, address))
        return false;
    cfi->initial = cfi->rules;
    if (!run(&(struct program){cfi, &common, cursor, start, 0}, address))
        return false;

    if (common.return_column != REGISTER_RETURN) {
        struct rule rule = cfi->rules.registers[common.return_column];
        cfi->rules.registers[REGISTER_RETURN] =
            rule.kind == RULE_SAME ? (struct rule){(int32_t)common.return_column, RULE_IN_REGISTER} : rule;
    }
    return cfi->rules.cfa.kind != RULE_UNDEFINED;
}

struct cursor cfi_expression(const struct cfi *cfi, struct rule rule)
{
    uintptr_t start = cfi->index + (uintptr_t)rule.value;
    struct cursor cursor = {cfi->reader, start, start + LONGEST_RECORD_BYTES, false};
    return cursor_take(&cursor, cursor_uleb(&cursor));
}
