#include "plan/value_signature.h"

#include <dwarf.h>
#include <string.h>

#include "plan/value_abi.h"
#include "plan/value_gaps.h"

/* Of namespaces, classes and functions around a function. */
#define MOST_NESTING 32

/* What DWARF says of a parameter at the function's first instruction. */
struct account {
    struct place place;
    bool has_location;  /* anywhere in the function */
    bool is_live;       /* in a register or in memory, if only in a way that cannot be followed */
    bool is_on_frame;   /* the prologue stores all of it */
    uint32_t registers; /* a mask of those that it is made from */
    bool is_from_list;  /* so the compiler has tracked it, and does not just give its later home */
};

struct reading {
    Dwarf *dwarf;
    Dwarf_Die die;
    uint64_t address;
    bool is_clone, is_by_llvm, is_optimised_by_llvm, has_frame_at_cfa;
    struct signature *signature;
    struct account accounts[SIGNATURE_MOST_PARAMETERS];
};

bool signature_is_of_clone(const char *symbol)
{
    static const char *const harmless[] = {".lto_priv.", ".llvm.", ".localalias", ".__uniq."};
    for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
        bool is_harmless = dot[1] >= '0' && dot[1] <= '9';
        for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
            is_harmless |= strncmp(dot, harmless[i], strlen(harmless[i])) == 0;
        if (!is_harmless)
            return true;
    }
    return false;
}

/* clang writes no index of addresses, but each unit's first die has its ranges. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *top)
{
    if (dwarf_addrdie(dwarf, address, top))
        return true;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, top, NULL) == 0;)
        if (dwarf_haspc(top, address) > 0)
            return true;
    return false;
}

/* With a cold part, the entry is the start of the first range. */
static bool starts_at(Dwarf_Die *function, uint64_t address)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start == address;
}

static bool find_function(Dwarf_Die *scope, uint64_t address, unsigned depth, Dwarf_Die *out)
{
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram && starts_at(&child, address)) {
            *out = child;
            return true;
        }
        bool may_hold_one = tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                            tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
                            tag == DW_TAG_class_type || tag == DW_TAG_union_type;
        if (may_hold_one && depth < MOST_NESTING && find_function(&child, address, depth + 1, out))
            return true;
    }
    return false;
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
    for (unsigned left = MOST_NESTING; left && die_follow(&die, DW_AT_abstract_origin, &die); left--)
        continue;
    return die;
}

/* An assembler, -g1 and -gline-tables-only make every function look like void f(). */
static bool has_types(Dwarf_Die *function)
{
    Dwarf_Die origin = origin_of(*function), top;
    if (!dwarf_diecu(&origin, &top, NULL, NULL) || dwarf_srclang(&top) == DW_LANG_Mips_Assembler)
        return false;
    if (dwarf_hasattr_integrate(function, DW_AT_type) || dwarf_hasattr_integrate(function, DW_AT_prototyped))
        return true;
    DIE_EACH_CHILD (child, &origin)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            return true;
    DIE_EACH_CHILD (child, &top)
        if (dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_imported_unit)
            return true;
    return false;
}

static bool is_c_or_cpp(int language)
{
    enum {
        CPP_17 = 0x2a,
        CPP_20,
        C_17
    }; /* which dwarf.h may lack */
    static const uint8_t languages[] = {DW_LANG_C89,
                                        DW_LANG_C,
                                        DW_LANG_C99,
                                        DW_LANG_C11,
                                        C_17,
                                        DW_LANG_C_plus_plus,
                                        DW_LANG_C_plus_plus_03,
                                        DW_LANG_C_plus_plus_11,
                                        DW_LANG_C_plus_plus_14,
                                        CPP_17,
                                        CPP_20};
    return language > 0 && language <= UINT8_MAX && memchr(languages, language, sizeof languages);
}

static bool names_argument_register(const Dwarf_Op *step, unsigned first_atom)
{
    return step->atom >= first_atom && step->atom < first_atom + 32 &&
           abi_is_argument_register(step->atom - first_atom);
}

static struct place constant(int64_t number)
{
    return (struct place){PLACE_CONSTANT, .offset = number};
}

static struct place read_constant(const Dwarf_Op *step)
{
    if (step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31)
        return constant(step->atom - DW_OP_lit0);
    return step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts ? constant((int64_t)step->number)
                                                                     : (struct place){0};
}

static struct place read_pieces(const Dwarf_Op *steps, size_t count)
{
    struct place place = {.kind = PLACE_REGISTERS};
    uint64_t start = 0;
    for (size_t i = 0, first = 0; i < count && start <= UINT8_MAX && place.piece_count < PLACE_MOST_PIECES;
         i++) {
        if (steps[i].atom == DW_OP_bit_piece)
            break;
        if (steps[i].atom != DW_OP_piece)
            continue;
        if (i == first + 1 && names_argument_register(&steps[first], DW_OP_reg0) &&
            steps[i].number <= sizeof(uint64_t))
            place.pieces[place.piece_count++] =
                (struct piece){(uint8_t)start, (uint8_t)steps[i].number, steps[first].atom - DW_OP_reg0};
        start += steps[i].number;
        first = i + 1;
    }
    return place.piece_count ? place : (struct place){0};
}

/* What is relative to the stack or frame pointer holds only after the prologue, whatever range it is given
 * for. */
static struct place read_expression(const struct reading *reading, const Dwarf_Op *steps, size_t count)
{
    if (count == 1 && names_argument_register(steps, DW_OP_reg0))
        return place_in_register(steps->atom - DW_OP_reg0);
    if (count == 1 && names_argument_register(steps, DW_OP_breg0))
        return place_in_memory(steps->atom - DW_OP_breg0, (int64_t)steps->number);
    if (count == 1 && steps->atom == DW_OP_fbreg && reading->has_frame_at_cfa && steps->number <= INT32_MAX)
        return place_in_memory(VALUE_FROM_STACK, ABI_CALL_BYTES + (int64_t)steps->number);
    if (count == 2 && steps[1].atom == DW_OP_stack_value)
        return read_constant(steps);
    return read_pieces(steps, count);
}

static bool is_on_stack(struct place place)
{
    return place.kind == PLACE_MEMORY && place.source == VALUE_FROM_STACK;
}

static void note_sources(struct account *account, const Dwarf_Op *steps, size_t count)
{
    for (const Dwarf_Op *step = steps; step < steps + count; step++) {
        bool names_register = step->atom >= DW_OP_reg0 && step->atom <= DW_OP_breg31;
        account->registers |= names_register ? 1U << (step->atom - DW_OP_reg0) % 32 : 0;
        account->is_live |= names_register || step->atom == DW_OP_fbreg;
    }
    account->is_on_frame = count == 1 && steps->atom == DW_OP_fbreg;
}

/* If the function's first statement assigns to a parameter, gcc gives what was passed an empty range before.
 */
static struct account read_account(const struct reading *reading, Dwarf_Die *parameter)
{
    Dwarf_Attribute location;
    int64_t number;
    if (die_constant(parameter, DW_AT_const_value, &number))
        return (struct account){.place = constant(number)};
    struct account account = {.has_location = dwarf_attr(parameter, DW_AT_location, &location)};
    Dwarf_Addr base, start, end;
    Dwarf_Op *steps;
    size_t count;
    for (ptrdiff_t at = 0; account.has_location && (at = dwarf_getlocations(&location, at, &base, &start,
                                                                            &end, &steps, &count)) > 0;) {
        if (count && (start == reading->address || (start < reading->address && reading->address < end))) {
            account.place = read_expression(reading, steps, count);
            note_sources(&account, steps, count);
            account.is_from_list = end != (Dwarf_Addr)-1;
            /* A lone location of that kind is where the prologue moves the pointer to. */
            if (!account.is_from_list && account.place.kind == PLACE_MEMORY && !is_on_stack(account.place))
                account.place.kind = PLACE_UNKNOWN;
            break;
        }
    }
    return account;
}

static bool find_instance(Dwarf_Die *scope, const Dwarf_Die *declared, bool is_pack, Dwarf_Die *out)
{
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter && origin_of(child).addr == declared->addr) {
            *out = child;
            return true;
        }
        if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack && find_instance(&child, declared, true, out))
            return true;
    }
    return false;
}

static void add_parameter(struct reading *reading, Dwarf_Die *declared)
{
    struct signature *signature = reading->signature;
    Dwarf_Die instance;
    struct account account = find_instance(&reading->die, declared, false, &instance)
                                 ? read_account(reading, &instance)
                                 : (struct account){0};
    /* gcc declares the hidden parameters of all a constructor's variants, and each has only some. */
    bool is_absent = signature->count && dwarf_hasattr(declared, DW_AT_artificial) && !account.has_location &&
                     !reading->is_by_llvm;
    if (is_absent || signature->count == SIGNATURE_MOST_PARAMETERS)
        return;
    reading->accounts[signature->count] = account;
    signature->parameters[signature->count++] =
        (struct parameter){.name = dwarf_diename(declared),
                           .is_artificial = dwarf_hasattr_integrate(declared, DW_AT_artificial),
                           .type = type_of(declared)};
}

/* From the abstract instance, since a clone lists its own in another order. */
static void add_parameters(struct reading *reading, Dwarf_Die *scope, bool is_pack)
{
    DIE_EACH_CHILD (child, scope) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            add_parameter(reading, &child);
        else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !is_pack)
            add_parameters(reading, &child, true);
    }
}

static bool contradicts(struct place told, struct place expected)
{
    if (expected.kind == PLACE_UNKNOWN || expected.read_count ||
        (expected.kind == PLACE_REGISTERS && !expected.piece_count))
        return false;
    if (is_on_stack(told))
        return !is_on_stack(expected) || told.offset != expected.offset;
    if (told.kind == PLACE_MEMORY)
        return expected.kind == PLACE_MEMORY && !is_on_stack(expected) && told.source != expected.source;
    if (told.kind != PLACE_REGISTERS)
        return false;
    if (expected.kind == PLACE_MEMORY)
        return told.pieces->source != expected.source;
    for (const struct piece *piece = expected.pieces; piece < expected.pieces + expected.piece_count; piece++)
        if (piece->start == told.pieces->start)
            return piece->source != told.pieces->source;
    return false;
}

/* LLVM has the callers that it can see pass anything for a parameter, or a half of one, that is never read.
 */
static void keep_what_is_read(struct parameter *parameter, const struct account *account)
{
    struct place *place = &parameter->place;
    unsigned count = 0;
    for (unsigned i = 0; i < place->piece_count; i++)
        if (account->is_on_frame || account->registers >> place->pieces[i].source & 1)
            place->pieces[count++] = place->pieces[i];
    bool is_read = place->piece_count ? count : account->is_live || place->kind == PLACE_REGISTERS;
    place->piece_count = count;
    if (!is_read) {
        place->kind = PLACE_UNKNOWN;
        parameter->trouble = "it is optimised out, so callers may not pass it";
    }
}

static void follow_account(const struct reading *reading, struct parameter *parameter,
                           const struct account *account)
{
    bool is_believed = account->is_from_list || reading->is_clone || reading->is_optimised_by_llvm;
    parameter->place = is_believed ? account->place : (struct place){0};
    parameter->trouble = reading->is_clone || reading->is_optimised_by_llvm
                             ? "the optimiser has removed it, or not said where it is passed"
                             : "the debug information does not say where it is passed";
}

static void follow_abi(struct reading *reading, const struct value_function *function)
{
    struct signature *signature = reading->signature;
    struct abi_call call;
    signature->result.place = abi_begin(&call, reading->dwarf, signature->result.type);
    signature->result.trouble = "it is not returned in a register that can be read";
    bool is_contradicted = false;
    for (unsigned i = 0; i < signature->count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        parameter->place = abi_next_argument(&call, parameter->type);
        is_contradicted |= contradicts(reading->accounts[i].place, parameter->place);
    }
    bool has_gap =
        reading->is_by_llvm && !reading->is_optimised_by_llvm && signature_has_gap(signature, function);
    for (unsigned i = 0; i < signature->count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        if (has_gap) {
            parameter->place.kind = PLACE_UNKNOWN;
            parameter->trouble = "the debug information leaves out a parameter that is never used";
        } else if (is_contradicted) {
            parameter->place.kind = PLACE_UNKNOWN;
            parameter->trouble =
                "the debug information and the usual calling convention disagree on the arguments";
        } else if (parameter->place.kind == PLACE_UNKNOWN) {
            follow_account(reading, parameter, &reading->accounts[i]);
        } else if (reading->is_optimised_by_llvm) {
            keep_what_is_read(parameter, &reading->accounts[i]);
        }
    }
}

static void follow_accounts(struct reading *reading, const char *result_trouble)
{
    reading->signature->result.trouble = result_trouble;
    for (unsigned i = 0; i < reading->signature->count; i++)
        follow_account(reading, &reading->signature->parameters[i], &reading->accounts[i]);
}

static bool has_frame_at_cfa(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    return dwarf_attr(function, DW_AT_frame_base, &attribute) &&
           dwarf_getlocation(&attribute, &steps, &count) == 0 && count == 1 &&
           steps->atom == DW_OP_call_frame_cfa;
}

/* LLVM describes a function's calls only when it optimises. */
static bool seems_optimised(struct reading *reading)
{
    bool is_optimised = dwarf_hasattr(&reading->die, DW_AT_call_all_calls) ||
                        dwarf_hasattr(&reading->die, DW_AT_GNU_all_call_sites);
    for (unsigned i = 0; i < reading->signature->count; i++)
        is_optimised |=
            !reading->accounts[i].has_location || (reading->accounts[i].place.kind == PLACE_REGISTERS);
    return is_optimised;
}

bool signature_read(Dwarf *dwarf, const struct value_function *function, struct signature *out)
{
    struct reading reading = {.dwarf = dwarf, .address = function->address, .signature = out};
    Dwarf_Die top;
    if (!find_unit(dwarf, function->address, &top) ||
        !find_function(&top, function->address, 0, &reading.die) || !has_types(&reading.die))
        return false;
    const char *producer = dwarf_formstring(dwarf_attr(&top, DW_AT_producer, &(Dwarf_Attribute){0}));
    reading.is_by_llvm = producer && (strstr(producer, "clang") || strstr(producer, "LLVM"));
    reading.is_clone = signature_is_of_clone(function->symbol);
    reading.has_frame_at_cfa = has_frame_at_cfa(&reading.die);
    *out = (struct signature){.result.type = type_of(&reading.die)};
    Dwarf_Die origin = origin_of(reading.die);
    add_parameters(&reading, &origin, false);
    reading.is_optimised_by_llvm = reading.is_by_llvm && seems_optimised(&reading);

    /* gcc renames a function whose calls it changes, and LLVM does not. */
    if (!is_c_or_cpp(dwarf_srclang(&top)) ||
        die_number(&reading.die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
        follow_accounts(&reading, "the function's calling convention is not known");
    else if (reading.is_clone || (reading.is_optimised_by_llvm && function->is_local))
        follow_accounts(&reading, "the optimiser may have removed the result of this local function");
    else
        follow_abi(&reading, function);
    return true;
}
