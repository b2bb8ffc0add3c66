#include "symbols/origins.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/symbol.h"

/* Both chains are a few links long, unless a damaged file makes a loop of them. */
#define MAX_REFERENCES 16
#define MAX_OWNERS 64

struct origin {
    Dwarf_Die declaration;
    uint32_t start_line;
    uint32_t symbol; /* Its own, or an out-of-line copy's; 0 if it has neither. */
    bool is_mangled; /* It has its own, so no copy is needed. */
};

struct origins {
    struct arena *arena;
    struct debug_tables *tables;
    GArray *items;
    GHashTable *by_entry, *by_symbol; /* 1 + an origin's number, by an entry's address and by a text. */
    GHashTable *owners;               /* By an entry's address. */
};

struct origins *origins_create(struct arena *arena, struct debug_tables *tables)
{
    struct origins *origins = ARENA_NEW(arena, struct origins, 1);
    *origins = (struct origins){arena,
                                tables,
                                arena_array(arena, sizeof(struct origin)),
                                arena_hash_table(arena, NULL, NULL),
                                arena_hash_table(arena, NULL, NULL),
                                arena_hash_table(arena, NULL, NULL)};
    return origins;
}

static struct origin *item(const struct origins *origins, uint32_t number)
{
    return &g_array_index(origins->items, struct origin, number);
}

/* The entry's own C++ or Rust symbol, or NULL. */
static const char *mangled_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(die, DW_AT_MIPS_linkage_name, &attribute));
    return name && (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")) ? name : NULL;
}

/* Follows a copy back to the first entry that has a mangled name, or else as far as it goes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die next;
    for (int i = 0; i < MAX_REFERENCES && !mangled_name(&die); i++, die = next)
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
    return die;
}

static uint32_t declared_line(Dwarf_Die *die)
{
    int line = 0;
    return dwarf_decl_line(die, &line) == 0 ? line : 0;
}

/* Owners are on the stack of the walk, and few are ever needed after it. */
static struct owner *keep(struct origins *origins, struct owner *owner)
{
    if (owner && !owner->kept) {
        owner->kept = ARENA_NEW(origins->arena, struct owner, 1);
        *owner->kept = (struct owner){.die = owner->die, .outer = keep(origins, owner->outer)};
    }
    return owner ? owner->kept : NULL;
}

void origins_note_owner(struct origins *origins, Dwarf_Die *function, struct owner *owner)
{
    if (!dwarf_hasattr(function, DW_AT_linkage_name))
        g_hash_table_insert(origins->owners, function->addr, keep(origins, owner));
}

/* A linker that folds identical code leaves a body under the symbol of some other function. */
static bool could_name(const char *symbol, Dwarf_Die *declaration)
{
    const char *name = dwarf_diename(declaration);
    if (!name)
        return true;
    if (g_str_has_prefix(symbol, "_Z")) {
        name += *name == '~';
        return g_str_has_prefix(name, "operator") || memmem(symbol, strlen(symbol), name, strcspn(name, "<"));
    }
    return strstr(symbol, name) || strstr(name, symbol + strspn(symbol, "_"));
}

/* Counted from 1. Entries with the same mangled name are one function. */
static uint32_t add_declaration(struct origins *origins, Dwarf_Die *declaration, Dwarf_Die *copy)
{
    const char *mangled = mangled_name(declaration);
    uint32_t symbol = mangled ? debug_tables_add_text(origins->tables, mangled, strlen(mangled)) : 0;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(origins->by_symbol, GUINT_TO_POINTER(symbol)));
    if (number == 0) {
        struct origin added = {*declaration, declared_line(copy), symbol, mangled != NULL};
        number = g_array_append_val(origins->items, added)->len;
        if (mangled)
            g_hash_table_insert(origins->by_symbol, GUINT_TO_POINTER(symbol), GUINT_TO_POINTER(number));
    }
    g_hash_table_insert(origins->by_entry, declaration->addr, GUINT_TO_POINTER(number));
    return number;
}

uint32_t origins_add(struct origins *origins, Dwarf_Die *copy, uint32_t symbol)
{
    Dwarf_Die declaration = declaration_of(*copy);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(origins->by_entry, declaration.addr));
    if (number == 0)
        number = add_declaration(origins, &declaration, copy);
    struct origin *origin = item(origins, number - 1);
    if (symbol && !origin->symbol && could_name(debug_tables_text(origins->tables, symbol), &declaration))
        origin->symbol = symbol;
    return number - 1;
}

uint32_t origin_start_line(const struct origins *origins, uint32_t origin)
{
    return item(origins, origin)->start_line;
}

static void append_function(struct origins *origins, GString *out, Dwarf_Die *declaration, int depth);

static void append_owner(struct origins *origins, GString *out, struct owner *owner, int depth)
{
    if (!owner || depth > MAX_OWNERS)
        return;
    int tag = dwarf_tag(&owner->die);
    if (tag == DW_TAG_subprogram) {
        Dwarf_Die declaration = declaration_of(owner->die);
        append_function(origins, out, &declaration, depth + 1);
    } else {
        const char *name = dwarf_diename(&owner->die);
        append_owner(origins, out, owner->outer, depth + 1);
        g_string_append(out, name                      ? name
                             : tag == DW_TAG_namespace ? "(anonymous namespace)"
                                                       : "{unnamed type}");
    }
    g_string_append(out, "::");
}

static void append_function(struct origins *origins, GString *out, Dwarf_Die *declaration, int depth)
{
    SCOPED_ARENA(arena);
    const char *mangled = mangled_name(declaration), *name = dwarf_diename(declaration);
    struct owner *owner = g_hash_table_lookup(origins->owners, declaration->addr);
    if (mangled) {
        g_string_append(out, symbol_short_name(&arena, mangled));
    } else if (name && g_str_has_prefix(name, "operator()") && owner && !dwarf_diename(&owner->die)) {
        /* Only the symbol says which of its function's lambdas it is, so its line has to. */
        append_owner(origins, out, owner->outer, depth + 1);
        uint32_t line = declared_line(&owner->die);
        g_string_append_printf(out, "{lambda:%u}", line ? line : declared_line(declaration));
    } else {
        append_owner(origins, out, owner, depth + 1);
        g_string_append(out, name ? name : "[unnamed]");
    }
}

const uint32_t *origins_name_all(struct origins *origins)
{
    SCOPED_ARENA(arena);
    GString *text = arena_string(&arena);
    uint32_t count = origins->items->len, *names = ARENA_NEW(origins->arena, uint32_t, count);

    /* A header's static function is declared afresh by each file that includes it, and only some of those
     * have a copy out of line. The same name on the same line is taken to be the same function. */
    struct intern_table *places = intern_table_create(&arena);
    uint32_t *place_of = ARENA_NEW(&arena, uint32_t, count), *symbol_at = ARENA_NEW(&arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        struct origin *origin = item(origins, i);
        if (origin->is_mangled)
            continue;
        append_function(origins, g_string_truncate(text, 0), &origin->declaration, 0);
        names[i] = debug_tables_add_text(origins->tables, text->str, text->len);
        place_of[i] = intern(places, (uint32_t[]){names[i], origin->start_line}, 2 * sizeof(uint32_t));
        if (origin->symbol && origin->start_line)
            symbol_at[place_of[i]] = origin->symbol;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t symbol = item(origins, i)->symbol ? item(origins, i)->symbol : symbol_at[place_of[i]];
        names[i] = symbol ? symbol : names[i];
    }
    return names;
}
