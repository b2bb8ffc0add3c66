#include "symbols/signature.h"

#include <stdint.h>
#include <string.h>

#include "symbols/short_name.h"

/* Any more in one term are left as text. */
#define MAX_LISTS 32
/* As in "void (*)(int)" and "(char)1", which say nothing without their brackets. */
#define MAX_PLAIN_BRACKETS_SIZE 8

struct parser {
    struct arena *arena;
    const char *start, *at, *end;
    GString *text;
    struct term *term;
    struct term_list lists[MAX_LISTS];
};

static void copy_until(struct parser *p, const char *end)
{
    end = MIN(end, p->end);
    g_string_append_len(p->text, p->at, end - p->at);
    p->at = end;
}

/* Past the name of a namespace, class or package and its separator; `at` if there is none. A lambda has no
 * other name than its scope. */
static const char *after_scope(const char *at)
{
    if (g_str_has_prefix(at, "(anonymous namespace)::"))
        return at + strlen("(anonymous namespace)::");
    const char *end = short_name_after_word(at);
    size_t separator_size = g_str_has_prefix(end, "::") ? 2 : *end == '.' || *end == '/';
    const char *next = end + separator_size;
    bool names_something = g_ascii_isalpha(*next) || *next == '_' || g_str_has_prefix(next, "(anonymous");
    return end > at && separator_size > 0 && names_something ? next : at;
}

static bool take_scopes(struct parser *p)
{
    const char *start = p->at;
    for (const char *next; (next = after_scope(p->at)) > p->at && next < p->end;)
        p->at = next;
    if (p->at > start && !*p->term->scope && p->term->list_count == 0) {
        p->term->scope = arena_copy(p->arena, start, p->at - start);
        p->term->scope_offset = p->text->len;
    }
    return p->at > start;
}

static void take_brackets(struct parser *p)
{
    const char *end = short_name_after_brackets(p->at);
    if (!end || end > p->end || p->term->list_count == MAX_LISTS)
        return copy_until(p, p->end);
    bool follows_name = p->at > p->start && !strchr(" )", p->at[-1]);
    if (p->term->parent && !follows_name && end - p->at <= MAX_PLAIN_BRACKETS_SIZE)
        return copy_until(p, end);
    p->lists[p->term->list_count++] = (struct term_list){
        .start = p->at, .end = end, .qualifiers = "", .offset = p->text->len, .parent = p->term};
    p->at = end;
}

/* Rust's "<T as Trait>::method" and "<impl Trait for T>" are not lists, nor is Java's "T.<init>". */
static bool opens_list(const struct parser *p)
{
    return *p->at == '(' || (*p->at == '<' && p->at > p->start && !strchr("<.", p->at[-1]) &&
                             !g_str_has_prefix(p->at, "<impl "));
}

/* Up to a comma, if it is in a list. */
static void parse_term(struct parser *p, struct term *term, struct term_list *parent)
{
    *term = (struct term){.scope = "", .parent = parent};
    p->term = term;
    p->start = p->at;
    g_string_truncate(p->text, 0);
    while (p->at < p->end && !(parent && *p->at == ',')) {
        if (take_scopes(p))
            continue;
        if (opens_list(p))
            take_brackets(p);
        else
            copy_until(p, MAX(short_name_after_word(p->at), p->at + 1));
    }
    term->text = arena_copy(p->arena, p->text->str, p->text->len);
    term->lists = (struct term_list *)arena_copy(p->arena, p->lists, term->list_count * sizeof *p->lists);
}

void signature_open_list(struct arena *arena, struct term_list *list)
{
    if (list->terms)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) terms = g_array_sized_new(false, false, sizeof(struct term), 4);
    struct parser p = {.arena = arena, .at = list->start + 1, .end = list->end - 1, .text = text};
    p.end -= p.end[-1] == ' ';
    for (; p.at < p.end; p.at += 1 + (p.at[1] == ' ')) {
        struct term term;
        parse_term(&p, &term, list);
        g_array_append_val(terms, term);
        if (p.at == p.end)
            break;
    }
    list->term_count = terms->len;
    list->terms = (struct term *)arena_copy(arena, terms->data, terms->len * sizeof(struct term));
    for (struct term *term = list->terms; term < list->terms + list->term_count; term++)
        for (size_t i = 0; i < term->list_count; i++)
            term->lists[i].parent = term;
}

/* The last word or operator of text[0..size). */
static const char *last_word(struct arena *arena, const char *text, size_t size)
{
    const char *word = text, *word_end = text;
    for (const char *at = text, *end; at < text + size; at = MAX(end, at + 1)) {
        end = MIN(short_name_after_word(at), text + size);
        if (end > at) {
            word = at;
            word_end = end;
        }
    }
    return arena_copy(arena, word, word_end - word);
}

/* Where `word` last starts in text[0..size), as a whole word; NULL if it does not. */
static const char *find_last(const char *text, size_t size, const char *word)
{
    const char *found = NULL;
    for (const char *at = text, *end; at < text + size; at = MAX(end, at + 1)) {
        end = short_name_after_word(at);
        if (end > at && (size_t)(end - at) == strlen(word) && g_str_has_prefix(at, word))
            found = at;
    }
    return found;
}

/* Puts each list after the word that it follows. It goes from the last, and so never finds a place for those
 * of the return type. The last may have none either, as a lambda's parameters do: they go at the end. */
static void move_lists(struct arena *arena, struct term *term, const char *short_name)
{
    size_t kept = term->list_count, free_size = strlen(short_name), offset = free_size, followed = SIZE_MAX;
    for (size_t i = term->list_count; i-- > 0;) {
        struct term_list list = term->lists[i];
        if (list.offset != followed) {
            const char *word = last_word(arena, term->text, list.offset);
            const char *found = find_last(short_name, free_size, word);
            if (!found && followed != SIZE_MAX)
                continue;
            free_size = found ? (size_t)(found - short_name) : free_size;
            offset = found ? free_size + strlen(word) : offset;
            offset += found && short_name[offset] == '>' && term->text[list.offset - 1] == '>';
            followed = list.offset;
        }
        list.offset = offset;
        term->lists[--kept] = list;
    }
    *term = (struct term){short_name, "", .lists = term->lists + kept, .list_count = term->list_count - kept};
}

struct term *signature_parse(struct arena *arena, const char *name, const char *short_name)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct parser p = {.arena = arena, .at = name, .end = name + strlen(name), .text = text};
    struct term *term = ARENA_NEW(arena, struct term, 1);
    parse_term(&p, term, NULL);
    move_lists(arena, term, short_name);
    for (struct term_list *list = term->lists; list < term->lists + term->list_count; list++)
        if (*list->start == '(')
            list->qualifiers =
                arena_copy(arena, list->end, short_name_after_qualifiers(list->end) - list->end);
    return term;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the lists that the caller has opened. */
static void append_list(GString *out, const struct term_list *list)
{
    g_string_append_c(out, *list->start);
    for (size_t i = 0; i < list->term_count; i++) {
        if (i > 0 && !list->terms[i].is_shown && !list->terms[i - 1].is_shown)
            continue;
        g_string_append(out, i > 0 ? ", " : "");
        if (list->terms[i].is_shown)
            signature_append(out, &list->terms[i]);
        else
            g_string_append(out, "…");
    }
    g_string_append(g_string_append_c(out, list->end[-1]), list->qualifiers);
}

void signature_append(GString *out, const struct term *term)
{
    size_t written = term->shows_scope ? term->scope_offset : 0;
    g_string_append(g_string_append_len(out, term->text, (gssize)written),
                    term->shows_scope ? term->scope : "");
    for (const struct term_list *list = term->lists; list < term->lists + term->list_count; list++) {
        if (!list->is_shown)
            continue;
        g_string_append_len(out, term->text + written, (gssize)(list->offset - written));
        written = list->offset;
        append_list(out, list);
    }
    g_string_append(out, term->text + written);
}
/* NOLINTEND(misc-no-recursion) */
