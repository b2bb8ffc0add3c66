#include "plan/types.h"

#include <dwarf.h>
#include <string.h>

/* The collector does not wait long, and a large program has tens of millions. */
#define MOST_DIES_SEARCHED 4000000

bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return (child->addr ? dwarf_siblingof(child, child) : dwarf_child(parent, child)) == 0;
}

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute storage, *attribute = dwarf_attr_integrate(die, name, &storage);
    Dwarf_Word number;
    bool flag;
    if (dwarf_formflag(attribute, &flag) == 0)
        return flag;
    return dwarf_formudata(attribute, &number) == 0 ? number : otherwise;
}

/* Compilers write a negative number in a signed form, and dwarf_formsdata would extend the others too. */
bool die_constant(Dwarf_Die *die, unsigned name, int64_t *number)
{
    Dwarf_Attribute storage, *attribute = dwarf_attr(die, name, &storage);
    unsigned form = dwarf_whatform(attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, number) == 0;
    return form != DW_FORM_sec_offset && dwarf_formudata(attribute, (Dwarf_Word *)number) == 0;
}

bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Die found;
    if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &found))
        return false;
    *out = found;
    return true;
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_signed(uint64_t encoding)
{
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static enum type_kind kind_of_encoding(uint64_t encoding)
{
    if (encoding == DW_ATE_boolean)
        return TYPE_BOOL;
    if (encoding == DW_ATE_float)
        return TYPE_FLOAT;
    if (encoding == DW_ATE_complex_float)
        return TYPE_COMPLEX;
    bool is_unsigned =
        encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF;
    return is_unsigned || is_signed(encoding) ? TYPE_INTEGER : TYPE_UNKNOWN;
}

static uint64_t length_of_range(Dwarf_Die *range)
{
    int64_t number;
    if (die_constant(range, DW_AT_count, &number))
        return (uint64_t)MAX(number, 0);
    return die_constant(range, DW_AT_upper_bound, &number) && number >= 0 ? (uint64_t)number + 1 : 0;
}

/* Returns false if it has fewer dimensions. */
static bool find_range(Dwarf_Die *array, unsigned dimension, Dwarf_Die *range)
{
    for (*range = (Dwarf_Die){0}; die_next_child(array, range);)
        if (dwarf_tag(range) == DW_TAG_subrange_type && dimension-- == 0)
            return true;
    return false;
}

uint64_t type_length(struct type array)
{
    Dwarf_Die range;
    return find_range(&array.die, array.dimension, &range) ? length_of_range(&range) : 0;
}

static struct type type_at_depth(Dwarf_Die *die, unsigned depth);

static uint64_t size_of_array(struct type array, unsigned depth)
{
    uint64_t bytes = type_at_depth(&array.die, depth + 1).size_bytes;
    Dwarf_Die range;
    for (unsigned dimension = array.dimension; find_range(&array.die, dimension, &range); dimension++)
        if (__builtin_mul_overflow(bytes, length_of_range(&range), &bytes))
            return 0;
    return bytes;
}

static bool enum_is_signed(Dwarf_Die *die, unsigned depth)
{
    if (dwarf_hasattr(die, DW_AT_type))
        return type_at_depth(die, depth + 1).is_signed;
    int64_t number;
    DIE_EACH_CHILD (enumerator, die)
        if (die_constant(&enumerator, DW_AT_const_value, &number) && number < 0)
            return true;
    return false;
}

static struct type describe(Dwarf_Die die, unsigned depth)
{
    die_follow(&die, DW_AT_signature, &die);
    struct type type = {.die = die, .size_bytes = die_number(&die, DW_AT_byte_size, 0)};
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_base_type) {
        type.kind = kind_of_encoding(die_number(&die, DW_AT_encoding, 0));
        type.is_signed = is_signed(die_number(&die, DW_AT_encoding, 0));
    } else if (tag == DW_TAG_enumeration_type) {
        type.kind = TYPE_ENUM;
        type.is_signed = enum_is_signed(&die, depth);
    } else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
               tag == DW_TAG_rvalue_reference_type) {
        type.kind = tag == DW_TAG_pointer_type ? TYPE_POINTER : TYPE_REFERENCE;
        type.size_bytes = sizeof(void *);
    } else if (tag == DW_TAG_subroutine_type) {
        type.kind = TYPE_FUNCTION;
    } else if (tag == DW_TAG_array_type && !dwarf_hasattr(&die, DW_AT_GNU_vector)) {
        type.kind = TYPE_ARRAY;
        type.size_bytes = size_of_array(type, depth);
    } else if (is_record(tag)) {
        type.kind = TYPE_RECORD;
        type.is_incomplete = dwarf_hasattr(&die, DW_AT_declaration);
    }
    return type;
}

static struct type type_at_depth(Dwarf_Die *die, unsigned depth)
{
    Dwarf_Attribute attribute;
    Dwarf_Die named, peeled;
    if (!dwarf_attr_integrate(die, DW_AT_type, &attribute))
        return (struct type){.kind = TYPE_VOID};
    if (depth > TYPE_MOST_DEPTH || !dwarf_formref_die(&attribute, &named))
        return (struct type){.kind = TYPE_UNKNOWN};
    int result = dwarf_peel_type(&named, &peeled);
    return result == 0 ? describe(peeled, depth)
                       : (struct type){.kind = result > 0 ? TYPE_VOID : TYPE_UNKNOWN};
}

struct type type_of(Dwarf_Die *die)
{
    return type_at_depth(die, 0);
}

struct type type_element(struct type array)
{
    if (!find_range(&array.die, ++array.dimension, &(Dwarf_Die){0}))
        return type_of(&array.die);
    array.size_bytes = size_of_array(array, 0);
    return array;
}

const char *type_name(struct type type)
{
    const char *name = type.die.addr ? dwarf_diename(&type.die) : NULL;
    return name ? name : "its type";
}

bool type_is_character(struct type type)
{
    return type.kind == TYPE_INTEGER && type.size_bytes == 1 &&
           (strcmp(type_name(type), "char") == 0 || strcmp(type_name(type), "char8_t") == 0);
}

static bool read_offset(Dwarf_Die *die, int64_t *offset_bytes)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1 || steps->atom != DW_OP_plus_uconst)
        return die_constant(die, DW_AT_data_member_location, offset_bytes);
    *offset_bytes = (int64_t)steps->number;
    return true;
}

static void describe_member(struct member *member)
{
    Dwarf_Die *die = &member->die;
    int64_t offset_bytes = 0, bits;
    *member = (struct member){.die = *die,
                              .name = dwarf_diename(die),
                              .type = type_of(die),
                              .bit_count = (unsigned)die_number(die, DW_AT_bit_size, 0),
                              .is_base = dwarf_tag(die) == DW_TAG_inheritance,
                              .has_no_offset = !read_offset(die, &offset_bytes)};
    member->offset_bits = 8 * (uint64_t)offset_bytes;
    if (die_constant(die, DW_AT_data_bit_offset, &bits))
        member->offset_bits = (uint64_t)bits;
    /* The older form counts from the most significant bit of a unit of storage. */
    else if (die_constant(die, DW_AT_bit_offset, &bits))
        member->offset_bits += 8 * die_number(die, DW_AT_byte_size, member->type.size_bytes) -
                               (uint64_t)bits - member->bit_count;
}

bool type_next_member(struct type record, struct member *member)
{
    while (die_next_child(&record.die, &member->die)) {
        int tag = dwarf_tag(&member->die);
        bool is_static = dwarf_hasattr(&member->die, DW_AT_declaration);
        if (tag == DW_TAG_inheritance || (tag == DW_TAG_member && !is_static)) {
            describe_member(member);
            return true;
        }
    }
    return false;
}

/* The search for a record by its name and those of the scopes around it. */
struct search {
    const char *names[TYPE_MOST_DEPTH];
    unsigned depth, dies_left;
    struct type found;
    bool has_rival;
};

static bool same_name(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool have_same_fields(struct type a, struct type b)
{
    struct member x = {0}, y = {0};
    while (type_next_member(a, &x))
        if (!type_next_member(b, &y) || !same_name(x.name, y.name) || x.offset_bits != y.offset_bits ||
            x.type.kind != y.type.kind || x.type.is_signed != y.type.is_signed)
            return false;
    return a.size_bytes == b.size_bytes && !type_next_member(b, &y);
}

/* Children lie in order, so the way to a die is through the last one that starts before it. */
static bool read_scopes(Dwarf_Die *wanted, struct search *search)
{
    Dwarf_Die scope;
    if (!dwarf_diecu(wanted, &scope, NULL, NULL))
        return false;
    while (scope.addr != wanted->addr) {
        Dwarf_Die parent = scope;
        for (Dwarf_Die child = {0}; die_next_child(&parent, &child) && child.addr <= wanted->addr;)
            scope = child;
        if (scope.addr == parent.addr || search->depth == TYPE_MOST_DEPTH ||
            !(search->names[search->depth++] = dwarf_diename(&scope)))
            return false;
    }
    return search->depth;
}

static void search_in(struct search *search, Dwarf_Die *scope, unsigned level)
{
    for (Dwarf_Die child = {0}; search->dies_left && die_next_child(scope, &child);
         search->dies_left -= !!search->dies_left) {
        int tag = dwarf_tag(&child);
        if ((!is_record(tag) && tag != DW_TAG_namespace) ||
            !same_name(dwarf_diename(&child), search->names[level]))
            continue;
        if (level + 1 < search->depth) {
            search_in(search, &child, level + 1);
        } else if (is_record(tag) && !dwarf_hasattr(&child, DW_AT_declaration)) {
            struct type type = describe(child, 0);
            search->has_rival |= search->found.kind && !have_same_fields(search->found, type);
            search->found = type;
        }
    }
}

/* In C++ a name has one definition. In C each file may have its own. */
static void search_units(struct search *search, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    for (Dwarf_Die top;
         dwarf && search->dies_left && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        search_in(search, &top, 0);
        if (search->found.kind && (search->depth > 1 || dwarf_tag(&search->found.die) == DW_TAG_class_type))
            return;
    }
}

bool type_complete(struct type *type, Dwarf *dwarf)
{
    struct search search = {.dies_left = MOST_DIES_SEARCHED};
    if (!type->is_incomplete || !read_scopes(&type->die, &search))
        return !type->is_incomplete;
    search_units(&search, dwarf);
    search_units(&search, dwarf_getalt(dwarf));
    if (!search.found.kind || search.has_rival)
        return false;
    *type = search.found;
    return true;
}

/* What the methods of one class say of copying it. */
struct methods {
    bool has_code, has_deleted_copy, has_usable_copy;
};

static bool is_copy_constructor(Dwarf_Die *method, struct type record)
{
    const char *name = dwarf_diename(method), *own = type_name(record);
    size_t length = strcspn(own, "<");
    if (!name || strlen(name) != length || strncmp(name, own, length) != 0)
        return false;
    unsigned count = 0;
    bool takes_own = false;
    DIE_EACH_CHILD (parameter, method) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || dwarf_hasattr(&parameter, DW_AT_artificial))
            continue;
        struct type type = type_of(&parameter);
        if (count++ == 0)
            takes_own = type.kind == TYPE_REFERENCE && same_name(type_name(type_of(&type.die)), own);
    }
    return takes_own && count == 1;
}

static void note_method(struct methods *methods, Dwarf_Die *method, struct type record)
{
    const char *name = dwarf_diename(method);
    bool is_copy = is_copy_constructor(method, record), is_deleted = dwarf_hasattr(method, DW_AT_deleted);
    bool is_written = !is_deleted && !dwarf_hasattr(method, DW_AT_artificial) &&
                      die_number(method, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
    methods->has_code |=
        die_number(method, DW_AT_virtuality, 0) || (is_written && (is_copy || (name && *name == '~')));
    methods->has_deleted_copy |= is_copy && is_deleted;
    methods->has_usable_copy |= is_copy && !is_deleted;
}

/* clang says which it is. For gcc, this follows the Itanium ABI's "non-trivial for the purposes of calls". */
static enum copying copying_at_depth(struct type type, Dwarf *dwarf, unsigned depth)
{
    while (type.kind == TYPE_ARRAY && depth++ < TYPE_MOST_DEPTH)
        type = type_element(type);
    if (type.kind != TYPE_RECORD)
        return COPYING_TRIVIAL;
    if (depth > TYPE_MOST_DEPTH || !type_complete(&type, dwarf))
        return COPYING_UNKNOWN;
    uint64_t stated = die_number(&type.die, DW_AT_calling_convention, 0);
    if (stated)
        return stated == DW_CC_pass_by_reference ? COPYING_BY_CODE : COPYING_TRIVIAL;

    struct methods methods = {0};
    DIE_EACH_CHILD (child, &type.die)
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            note_method(&methods, &child, type);
    if (methods.has_code || (methods.has_deleted_copy && !methods.has_usable_copy))
        return COPYING_BY_CODE;
    enum copying result = COPYING_TRIVIAL;
    for (struct member member = {0}; result == COPYING_TRIVIAL && type_next_member(type, &member);)
        result = member.has_no_offset ? COPYING_BY_CODE : copying_at_depth(member.type, dwarf, depth + 1);
    return result;
}

enum copying type_copying(struct type type, Dwarf *dwarf)
{
    return copying_at_depth(type, dwarf, 0);
}
