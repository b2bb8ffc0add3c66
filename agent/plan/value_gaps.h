/* Without optimisation, clang leaves out of DWARF a parameter that is passed by a hidden pointer and never
 * used. The later ones would then be looked for in the wrong registers. */
#pragma once

#include "plan/value_signature.h"

/* Whether the function's symbol or its prologue shows that a signature with the ABI's places lacks one. */
bool signature_has_gap(const struct signature *signature, const struct value_function *function);
