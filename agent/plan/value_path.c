#include "plan/value_path.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/value_abi.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$"
#define UNTYPED ((struct type){.kind = TYPE_UNTYPED, .size_bytes = sizeof(uint64_t)})
/* Of members, for one name. Damaged DWARF could have no end of them. */
#define MOST_STEPS 100000

/* A part of the text. */
struct word {
    const char *start;
    int length;
};

#define SHOWN(word) (word).length, (word).start

bool path_refuse(struct path *path, const char *format, ...)
{
    char *note = path->out->note;
    size_t used = strlen(note);
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(note + used, VALUE_NOTE_BYTES - used, format, arguments) >= VALUE_NOTE_BYTES - used)
        memcpy(note + VALUE_NOTE_BYTES - sizeof "...", "...", sizeof "...");
    va_end(arguments);
    return false;
}

static bool take(struct path *path, const char *token)
{
    path->at += strspn(path->at, " ");
    bool is_there = strncmp(path->at, token, strlen(token)) == 0;
    path->at += is_there ? strlen(token) : 0;
    return is_there;
}

static bool expect(struct path *path, const char *what)
{
    return *path->at ? path_refuse(path, "%s must come before \"%s\"", what, path->at)
                     : path_refuse(path, "%s must come at the end", what);
}

static bool take_name(struct path *path, struct word *name)
{
    path->at += strspn(path->at, " ");
    *name = (struct word){path->at, strspn(path->at, LETTERS) ? (int)strspn(path->at, LETTERS DIGITS) : 0};
    path->at += name->length;
    return name->length || expect(path, "a name");
}

static bool is(struct word word, const char *name)
{
    return name && strncmp(word.start, name, (size_t)word.length) == 0 && !name[word.length];
}

static bool add_read(struct path *path, const struct place *place, int64_t offset, struct plan_value *value)
{
    if (place->read_count == PLAN_MOST_READS)
        return path_refuse(path, "it takes more than %d reads of memory", PLAN_MOST_READS);
    if (offset != (int32_t)offset)
        return path_refuse(path, "it is over 2 GiB from its pointer");
    value->source = place->source;
    memcpy(value->offsets, place->offsets, sizeof value->offsets);
    value->offsets[place->read_count] = (int32_t)offset;
    value->read_count = (uint8_t)(place->read_count + 1);
    return true;
}

static bool load_from_registers(struct path *path, const struct object *object, struct plan_value *value)
{
    const struct place *place = &object->place;
    for (const struct piece *piece = place->pieces; piece < place->pieces + place->piece_count; piece++) {
        int64_t first_bit = 8 * (place->offset - piece->start) + object->first_bit;
        if (first_bit >= 0 && first_bit + value->bit_count <= 8 * (int64_t)piece->size_bytes) {
            value->source = piece->source;
            value->first_bit = (uint8_t)first_bit;
            return true;
        }
    }
    return path_refuse(path, "it is optimised out, or not all in one general register");
}

bool path_load(struct path *path, const struct object *object, struct plan_value *value)
{
    uint64_t bits = object->bit_count ? object->bit_count : 8 * object->type.size_bytes;
    if (!bits || object->first_bit + bits > 64)
        return path_refuse(path, bits ? "it spans more than 8 bytes" : "its size is not known");
    value->bit_count = (uint8_t)bits;
    value->size_bytes = (uint8_t)howmany(object->first_bit + bits, 8);
    if (object->place.kind == PLACE_REGISTERS)
        return load_from_registers(path, object, value);
    value->first_bit = (uint8_t)object->first_bit;
    if (object->place.kind == PLACE_MEMORY)
        return add_read(path, &object->place, object->place.offset, value);

    int64_t number = bits <= 32 ? (int32_t)object->place.offset : object->place.offset;
    value->size_bytes = 0;
    return number == (int32_t)number
               ? add_read(path, &(struct place){.source = VALUE_FROM_ZERO}, number, value)
               : path_refuse(path, "it is always %#llx in this copy of the function",
                             (unsigned long long)number);
}

bool path_take_address(struct path *path, const struct object *object, struct plan_value *value)
{
    value->size_bytes = 0;
    value->bit_count = 64;
    return object->place.kind == PLACE_MEMORY
               ? add_read(path, &object->place, object->place.offset, value)
               : path_refuse(path, "it is in a register; name one of its elements");
}

bool path_dereference(struct path *path, struct object *object)
{
    enum type_kind kind = object->type.kind;
    if (kind == TYPE_ARRAY) {
        object->type = type_element(object->type);
        return true;
    }
    if (kind != TYPE_POINTER && kind != TYPE_REFERENCE && kind != TYPE_UNTYPED)
        return path_refuse(path, "%s is no pointer", type_name(object->type));
    if (object->place.kind == PLACE_CONSTANT)
        return path_refuse(path, "the optimiser has made the pointer a constant");
    struct plan_value pointer = {0};
    if (!path_load(path, object, &pointer))
        return false;
    if (pointer.first_bit)
        return path_refuse(path, "the pointer is not aligned in its register");
    struct type target = kind == TYPE_UNTYPED ? UNTYPED : type_of(&object->type.die);
    *object =
        (struct object){.type = target.kind == TYPE_VOID ? UNTYPED : target,
                        .place = {PLACE_MEMORY, .source = pointer.source, .read_count = pointer.read_count}};
    memcpy(object->place.offsets, pointer.offsets, sizeof pointer.offsets);
    return true;
}

static bool see_through_reference(struct path *path, struct object *object)
{
    return object->type.kind != TYPE_REFERENCE || path_dereference(path, object);
}

/* The search for a field through anonymous members and base classes. */
struct lookup {
    struct path *path;
    struct word name;    /* with no start, it offers names */
    struct member found; /* with its offset in the whole record */
    unsigned count, steps;
    const char *opening; /* of the offer */
    char initial;        /* of the names that it offers, or 0 for any */
};

static bool is_offered(const struct lookup *lookup, const char *name)
{
    return (!lookup->initial || *name == lookup->initial) && strncmp(name, "_vptr", strlen("_vptr")) != 0;
}

static void look_in(struct lookup *lookup, struct type record, const struct member *outer, unsigned depth)
{
    if (depth > TYPE_MOST_DEPTH || record.kind != TYPE_RECORD || !type_complete(&record, lookup->path->dwarf))
        return;
    unsigned count_before = lookup->count;
    /* A class's own field hides those of its bases. */
    for (int bases = 0; bases < 2 && (lookup->count == count_before || !lookup->name.start); bases++) {
        for (struct member member = {0}; type_next_member(record, &member) && ++lookup->steps < MOST_STEPS;) {
            if (member.is_base != bases)
                continue;
            member.offset_bits += outer->offset_bits;
            member.has_no_offset |= outer->has_no_offset;
            if (!member.name) {
                look_in(lookup, member.type, &member, depth + 1);
            } else if (!lookup->name.start && is_offered(lookup, member.name)) {
                path_refuse(lookup->path, "%s%s", lookup->count++ ? ", " : lookup->opening, member.name);
            } else if (lookup->name.start && is(lookup->name, member.name)) {
                lookup->found = member;
                lookup->count++;
            }
        }
    }
}

bool path_offer_fields(struct path *path, struct type record)
{
    look_in(&(struct lookup){.path = path, .opening = "; its fields are "}, record, &(struct member){0}, 0);
    return false;
}

/* If there is no room for them all, those with the same initial are the likeliest. */
static bool offer_near_fields(struct path *path, struct type record, struct word name)
{
    char *end = path->out->note + strlen(path->out->note);
    path_offer_fields(path, record);
    if (strlen(path->out->note) < VALUE_NOTE_BYTES - 1)
        return false;
    *end = '\0';
    struct lookup lookup = {.path = path, .opening = "; among its fields are ", .initial = *name.start};
    look_in(&lookup, record, &(struct member){0}, 0);
    return !lookup.count && path_offer_fields(path, record);
}

static void enter_member(struct object *object, const struct member *member)
{
    object->type = member->type;
    object->place.offset += (int64_t)(member->offset_bits / 8);
    object->first_bit = member->offset_bits % 8;
    object->bit_count = member->bit_count;
}

bool path_unwrap(struct object *object)
{
    struct object inner = *object;
    for (unsigned depth = 0; inner.type.kind == TYPE_RECORD; depth++) {
        struct member only = {0};
        unsigned count = 0;
        for (struct member member = {0}; type_next_member(inner.type, &member); count++)
            only = member;
        if (count != 1 || only.has_no_offset || depth == TYPE_MOST_DEPTH ||
            inner.place.kind == PLACE_CONSTANT)
            return false;
        enter_member(&inner, &only);
    }
    *object = inner;
    return true;
}

/* As in gdb, a dot and an arrow both go through a pointer if there is one. */
static bool follow_field(struct path *path, struct object *object)
{
    struct lookup lookup = {.path = path};
    if (!take_name(path, &lookup.name) ||
        (object->type.kind == TYPE_POINTER && !path_dereference(path, object)))
        return false;
    if (object->type.kind == TYPE_UNTYPED)
        return path_refuse(path, "the type that has \"%.*s\" is not known", SHOWN(lookup.name));
    const char *record = type_name(object->type);
    if (object->type.kind != TYPE_RECORD || object->place.kind == PLACE_CONSTANT)
        return path_refuse(path, "what comes before \"%.*s\" has no fields", SHOWN(lookup.name));
    if (!type_complete(&object->type, path->dwarf))
        return path_refuse(path, "the debug information has no definition of %s, or several", record);
    look_in(&lookup, object->type, &(struct member){0}, 0);
    if (!lookup.count)
        return path_refuse(path, "%s has no field \"%.*s\"", record, SHOWN(lookup.name)) ||
               offer_near_fields(path, object->type, lookup.name);
    if (lookup.found.has_no_offset)
        return path_refuse(path, "\"%.*s\" is in a virtual base class, whose place is not fixed",
                           SHOWN(lookup.name));
    if (lookup.count > 1)
        return path_refuse(path, "several base classes of %s have \"%.*s\"", record, SHOWN(lookup.name));
    enter_member(object, &lookup.found);
    return true;
}

static bool follow_index(struct path *path, struct object *object)
{
    char *end;
    long long index = strtoll(path->at, &end, 0);
    if (end == path->at || index != (int32_t)index)
        return expect(path, "a number");
    path->at = end;
    if (!take(path, "]"))
        return expect(path, "\"]\"");
    /* An array of one element at the end of a struct is often longer. */
    uint64_t length = object->type.kind == TYPE_ARRAY ? type_length(object->type) : 0;
    if (length > 1 && (uint64_t)index >= length)
        return path_refuse(path, "the array has only %llu elements", (unsigned long long)length);
    if (!path_dereference(path, object))
        return false;
    bool has_size = object->type.kind != TYPE_UNTYPED && type_complete(&object->type, path->dwarf) &&
                    object->type.size_bytes && object->type.size_bytes <= INT32_MAX;
    if (!has_size)
        return path_refuse(path, "the size of its elements is not known");
    object->place.offset += index * (int64_t)object->type.size_bytes;
    return true;
}

/* Returns N for argN, and otherwise -1. */
static int argument_number(struct word name)
{
    const int prefix = sizeof "arg" - 1;
    bool is_numbered = name.length > prefix && name.length <= prefix + 3 &&
                       strncmp(name.start, "arg", prefix) == 0 &&
                       strspn(name.start + prefix, DIGITS) == (size_t)(name.length - prefix);
    return is_numbered ? (int)strtol(name.start + prefix, NULL, 10) : -1;
}

static bool start_untyped(struct path *path, struct word name, struct object *out)
{
    int number = argument_number(name);
    if (number > SIGNATURE_MOST_PARAMETERS)
        return path_refuse(path, "only the first %d arguments can be read", SIGNATURE_MOST_PARAMETERS);
    *out = (struct object){
        .type = UNTYPED, .place = number > 0 ? abi_plain_argument((unsigned)number - 1) : abi_plain_result()};
    return true;
}

static bool offer_parameters(struct path *path, const struct signature *signature)
{
    if (!signature->count)
        path_refuse(path, "; it has none");
    for (unsigned i = 0; i < signature->count; i++) {
        const char *name = signature->parameters[i].name;
        path_refuse(path, "%s", i ? ", " : "; it has ");
        name ? path_refuse(path, "%s", name) : path_refuse(path, "arg%u", i + 1);
    }
    return false;
}

static const struct parameter *find_parameter(const struct signature *signature, struct word name)
{
    if (is(name, "ret"))
        return &signature->result;
    for (unsigned i = 0; i < signature->count; i++)
        if (is(name, signature->parameters[i].name))
            return &signature->parameters[i];
    int number = argument_number(name);
    return number > 0 && (unsigned)number <= signature->count ? &signature->parameters[number - 1] : NULL;
}

static bool start_typed(struct path *path, const struct signature *signature, struct word name,
                        struct object *out)
{
    const struct parameter *parameter = find_parameter(signature, name);
    if (!parameter)
        return path_refuse(path, "the function has no parameter \"%.*s\"", SHOWN(name)) ||
               offer_parameters(path, signature);
    if (parameter->type.kind == TYPE_VOID)
        return path_refuse(path, "the function returns nothing");
    if (parameter->place.kind == PLACE_UNKNOWN)
        return path_refuse(path, "%s; %s", parameter->trouble,
                           is(name, "ret") ? "%ret reads the register all the same"
                                           : "%arg1, %arg2 and so on read the registers all the same");
    *out = (struct object){.type = parameter->type, .place = parameter->place};
    return true;
}

static bool start(struct path *path, struct object *out)
{
    bool is_by_register = take(path, "%");
    struct word name;
    if (!take_name(path, &name))
        return false;
    struct signature signature;
    bool is_typed = !is_by_register && path->dwarf && signature_read(path->dwarf, path->function, &signature);
    if (argument_number(name) == 0 && !(is_typed && find_parameter(&signature, name)))
        return path_refuse(path, "the first argument is arg1");
    path->out->value.is_at_exit = is(name, "ret");
    if (is_typed)
        return start_typed(path, &signature, name, out);
    if (argument_number(name) < 0 && !is(name, "ret"))
        return path_refuse(path, "%s",
                           is_by_register ? "only %argN and %ret name registers"
                                          : "the function has no debug information, so only argN and ret can "
                                            "be read; build it with -g, "
                                            "install its debug package, or set DEBUGINFOD_URLS");
    if (!is_by_register && signature_is_of_clone(path->function->symbol))
        return path_refuse(
            path,
            "the optimiser may have changed the arguments and the result of %s, which has no debug "
            "information; %%%.*s reads the register all the same",
            path->function->symbol, SHOWN(name));
    return start_untyped(path, name, out);
}

static bool follow_unary(struct path *path, struct object *out);

static bool follow_primary(struct path *path, struct object *out)
{
    if (!take(path, "("))
        return start(path, out);
    return follow_unary(path, out) && (take(path, ")") || expect(path, "\")\""));
}

static bool follow_unary(struct path *path, struct object *out)
{
    if (take(path, "*"))
        return follow_unary(path, out) && path_dereference(path, out) && see_through_reference(path, out);
    for (bool is_followed = follow_primary(path, out); is_followed && see_through_reference(path, out);) {
        if (take(path, "->") || take(path, "."))
            is_followed = follow_field(path, out);
        else if (take(path, "["))
            is_followed = follow_index(path, out);
        else
            return true;
    }
    return false;
}

bool path_follow(struct path *path, struct object *out)
{
    path->at = path->text;
    return strlen(path->text) < PLAN_NAME_BYTES ? follow_unary(path, out)
                                                : path_refuse(path, "it is too long");
}
