/* Cuts a C++ signature down to what a table has room for. It works on demangled text, since that is all
 * that a folded file has.
 *
 *     void (anonymous namespace)::Cache<int>::find[abi:cxx11](Key const&) const    Cache::find
 *     main::{lambda(int)#2}::operator()(int) const                                 main::{lambda#2}
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether a name of unknown origin looks like such a signature. */
bool short_name_applies(const char *name);

/* "a.B.f(int, a.C)" gives "a.B.f". False, with nothing written, unless the name is of that form. */
bool short_name_of_java(const char *name, GString *out);

/* Writes into the empty `out`. False if the text makes no sense as a signature. */
bool short_name_of_signature(const char *signature, bool may_have_return_type, GString *out);

/* Past a word, or an operator with its sign; `at` if there is neither. */
const char *short_name_after_word(const char *at);

/* Past the bracket that closes the one at `at`; NULL if there is none. Inside any other bracket, angle
 * brackets are not counted, as they may be comparisons. */
const char *short_name_after_brackets(const char *at);

/* Past any " const" or " &&" after a function's parameters. Accepts NULL. */
const char *short_name_after_qualifiers(const char *at);

/* The last word before the parameters that is in no brackets, or else "operator". It is quick to find, and
 * names with one short name have the same. */
const char *short_name_last_word(const char *name, size_t *size);

/* Cuts a demangled Rust path down to what a table has room for. Both manglings give the same result.
 *
 *     core::ptr::drop_in_place::<alloc::string::String>           core::ptr::drop_in_place
 *     <std::io::Cursor<T>>::new                                   std::io::Cursor::new
 *     <alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop       <Vec as Drop>::drop
 *     core::fmt::num::<impl core::fmt::Display for u64>::fmt      <u64 as Display>::fmt
 *
 * Writes into the empty `out`. False if the text makes no sense as a path. */
bool rust_name_shorten(const char *path, GString *out);
