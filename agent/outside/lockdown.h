/* Confines the process that parses hosts' files. The limits stop a parser that has gone astray, and the rest
 * one that has been taken over. */
#pragma once

#include "base/base.h"

/* Afterwards the process has no privilege, and can only allocate memory, talk on its standard input, which is
 * a socket, and read the files that come there. Returns false if it is still privileged. */
MUST_USE bool lockdown_enter(void);
