#include "import/java_name.h"

static const char *const primitives[UINT8_MAX + 1] = {
    ['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
    ['I'] = "int",  ['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
};

static void append_class(GString *out, struct slice class)
{
    for (const char *at = class.start; at < class.end; at++)
        g_string_append_c(out, *at == '/' ? '.' : *at);
}

static void append_type(GString *out, struct slice *types)
{
    size_t dimensions = 0;
    for (; slice_size(*types) > 1 && *types->start == '['; types->start++)
        dimensions++;
    uint8_t letter = *types->start++;
    if (letter == 'L')
        append_class(out, slice_take_field(types, ';'));
    else
        g_string_append(out, primitives[letter] ? primitives[letter] : "?");
    while (dimensions-- > 0)
        g_string_append(out, "[]");
}

void java_name_append(GString *out, struct slice class, struct slice method, struct slice signature)
{
    append_class(out, class);
    g_string_append_len(g_string_append_c(out, '.'), method.start, (gssize)slice_size(method));
    slice_take_field(&signature, '(');
    g_string_append_c(out, '(');
    for (struct slice types = slice_take_field(&signature, ')'); types.start < types.end;) {
        append_type(out, &types);
        g_string_append(out, types.start < types.end ? ", " : "");
    }
    g_string_append_c(out, ')');
}
