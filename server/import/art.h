/* Android's method traces, which record every entry and exit. Each thread name is a series. */
#pragma once

#include "import/importer.h"

bool art_recognise(struct cursor file);
importer art_read;
