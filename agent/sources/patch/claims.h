/* The bytes of code that some jump changes or relies on. Under the registry's lock. */
#pragma once

#include "base/base.h"

bool claims_include(uintptr_t address, size_t bytes);

/* Returns false, having claimed nothing, if some of them are taken or there is no memory. */
MUST_USE bool claims_add(uintptr_t address, size_t bytes);
void claims_remove(uintptr_t address, size_t bytes);
