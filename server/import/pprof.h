/* pprof's profile.proto. */
#pragma once

#include "import/importer.h"

bool pprof_recognise(struct cursor file);
importer pprof_read;
