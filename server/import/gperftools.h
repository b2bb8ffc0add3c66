/* The CPU profiles that gperftools' libprofiler writes: machine words, and then a copy of /proc/self/maps. */
#pragma once

#include "import/importer.h"

bool gperftools_recognise(struct cursor file);
importer gperftools_read;
