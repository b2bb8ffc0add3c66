#include "plan/value.h"

#include <dwarf.h>
#include <string.h>

#include "base/text.h"
#include "plan/value_path.h"

static const struct ending {
    const char *text;
    enum value_format format;
    unsigned bits; /* or 0 for the object's own */
} endings[] = {
    {":str", VALUE_STRING, 0},    {":hex", VALUE_HEX, 0},     {":i32", VALUE_SIGNED, 32},
    {":u32", VALUE_UNSIGNED, 32}, {":i64", VALUE_SIGNED, 64}, {":u64", VALUE_UNSIGNED, 64},
};

#define ENDINGS ":str, :i32, :u32, :i64, :u64 or :hex"

/* Keeps them in order. Of two names for a number, the first stays. */
static void add_enumerator(struct planned_value *out, int64_t number, const char *name)
{
    struct plan_enumerator *first = out->enumerators, *end = first + out->value.enumerator_count, *at = end;
    while (at > first && at[-1].number >= number)
        at--;
    if ((at < end && at->number == number) || out->value.enumerator_count == VALUE_MOST_ENUMERATORS)
        return;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = (struct plan_enumerator){.number = number};
    if (strlen(name) < sizeof at->name)
        memcpy(at->name, name, strlen(name));
    else
        text_cut(name, at->name, sizeof at->name);
    out->value.enumerator_count++;
}

static void add_enumerators(struct planned_value *out, struct type type)
{
    unsigned spare_bits = 64 - 8 * (unsigned)MIN(type.size_bytes, sizeof(uint64_t));
    int64_t number;
    DIE_EACH_CHILD (child, &type.die) {
        if (!dwarf_diename(&child) || !die_constant(&child, DW_AT_const_value, &number))
            continue;
        uint64_t shifted = (uint64_t)number << spare_bits;
        add_enumerator(out,
                       type.is_signed ? (int64_t)shifted >> spare_bits : (int64_t)(shifted >> spare_bits),
                       dwarf_diename(&child));
    }
}

static bool plan_string(struct path *path, const struct object *object)
{
    struct plan_value *value = &path->out->value;
    value->format = VALUE_STRING;
    if (object->type.kind == TYPE_ARRAY) {
        /* It need not be terminated. One of a single element at the end of a struct is often longer. */
        value->most_chars =
            object->type.size_bytes > 1 ? (uint8_t)MIN(object->type.size_bytes, UINT8_MAX) : 0;
        return path_take_address(path, object, value);
    }
    bool may_be_address = object->type.size_bytes == sizeof(char *) && !object->bit_count &&
                          object->type.kind != TYPE_FLOAT && object->type.kind != TYPE_RECORD;
    return may_be_address ? path_load(path, object, value)
                          : path_refuse(path, "it is no pointer, so it is no string");
}

static bool refuse_whole(struct path *path, const struct object *object)
{
    switch (object->type.kind) {
    case TYPE_RECORD:
        return path_refuse(path, "it is a whole struct, class or union") ||
               path_offer_fields(path, object->type);
    case TYPE_ARRAY:
        return path_refuse(path, "it is a whole array; add an index, such as [0]");
    case TYPE_FLOAT:
    case TYPE_COMPLEX:
        return path_refuse(path, "floating-point numbers cannot be recorded%s",
                           object->place.kind == PLACE_MEMORY ? "; :hex gives the bits of this one" : "");
    case TYPE_UNTYPED:
        return path_refuse(path, "its type is not known; end it with " ENDINGS);
    default:
        return path_refuse(path, "a value of its type cannot be recorded");
    }
}

/* A narrower object is never read at the ending's width, since the rest of its register is undefined. */
static bool plan_with_ending(struct path *path, struct object object, const struct ending *ending)
{
    struct plan_value *value = &path->out->value;
    if (ending->format == VALUE_STRING)
        return plan_string(path, &object);
    enum type_kind kind = object.type.kind;
    bool is_float = kind == TYPE_FLOAT || kind == TYPE_COMPLEX;
    if (kind == TYPE_RECORD || kind == TYPE_ARRAY ||
        (is_float && (ending->bits || object.place.kind != PLACE_MEMORY)))
        return refuse_whole(path, &object);
    uint64_t own_bits = object.bit_count ? object.bit_count : 8 * object.type.size_bytes;
    if (ending->bits && ending->bits < own_bits)
        object.bit_count = ending->bits;
    bool stays_positive = own_bits < ending->bits && !object.type.is_signed;
    value->format = stays_positive ? VALUE_UNSIGNED : ending->format;
    return path_load(path, &object, value);
}

static bool plan_by_type(struct path *path, struct object object)
{
    struct plan_value *value = &path->out->value;
    struct type type = object.type, target = {0};
    if (type.kind == TYPE_POINTER || type.kind == TYPE_ARRAY)
        target = type.kind == TYPE_ARRAY ? type_element(type) : type_of(&type.die);
    if (type_is_character(target))
        return plan_string(path, &object);

    bool is_argument = object.place.kind == PLACE_REGISTERS ||
                       (object.place.source == VALUE_FROM_STACK && !object.place.read_count);
    if (type.kind == TYPE_POINTER) {
        value->format = target.kind == TYPE_FUNCTION ? VALUE_FUNCTION : VALUE_HEX;
    } else if (type.kind == TYPE_INTEGER || (type.kind == TYPE_UNTYPED && is_argument)) {
        value->format = type.is_signed || type.kind == TYPE_UNTYPED ? VALUE_SIGNED : VALUE_UNSIGNED;
    } else if (type.kind == TYPE_ENUM && type.size_bytes) {
        value->format = type.is_signed ? VALUE_ENUMERATOR : VALUE_UNSIGNED_ENUMERATOR;
        add_enumerators(path->out, type);
    } else if (type.kind == TYPE_BOOL) {
        value->format = VALUE_UNSIGNED_ENUMERATOR;
        add_enumerator(path->out, 0, "false");
        add_enumerator(path->out, 1, "true");
        object.bit_count = 1;
    } else {
        return refuse_whole(path, &object);
    }
    return path_load(path, &object, value);
}

static bool plan(struct path *path)
{
    struct object object;
    if (!path_follow(path, &object))
        return false;
    /* So that std::atomic<int> and the like read as what they hold. */
    path_unwrap(&object);
    if (!*path->at)
        return plan_by_type(path, object);
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (strcmp(path->at, endings[i].text) == 0)
            return plan_with_ending(path, object, &endings[i]);
    return path_refuse(path, "it ends in \"%s\", and may only end in " ENDINGS, path->at);
}

bool value_plan(Dwarf *dwarf, const struct value_function *function, const char *text,
                struct planned_value *out)
{
    out->value = (struct plan_value){0};
    *out->note = '\0';
    return plan(&(struct path){.dwarf = dwarf, .function = function, .text = text, .out = out});
}
