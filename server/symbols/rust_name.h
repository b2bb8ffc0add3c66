/* Cuts a demangled Rust path down to what a table has room for. Both manglings give the same result.
 *
 *     core::ptr::drop_in_place::<alloc::string::String>           core::ptr::drop_in_place
 *     <std::io::Cursor<T>>::new                                   std::io::Cursor::new
 *     <alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop       <Vec as Drop>::drop
 *     core::fmt::num::<impl core::fmt::Display for u64>::fmt      <u64 as Display>::fmt
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Writes into the empty `out`. False if the text makes no sense as a path. */
bool rust_name_shorten(const char *path, GString *out);
