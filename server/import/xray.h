/* What LLVM XRay's profiling mode writes. Its functions are only numbers, so the sender puts their names in
 * front of the file: XRAY_NAMES_HEADING, then a symbol to a line from number 1, then an empty line. */
#pragma once

#include "import/importer.h"

#define XRAY_MAGIC "forpyarx"
#define XRAY_NAMES_HEADING "XRay functions:\n"

/* With its names or without. */
bool xray_recognise(struct cursor file);
importer xray_read;
