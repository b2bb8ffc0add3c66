/* The agent's own format: schema/upload.proto. */
#pragma once

#include "import/importer.h"

bool native_recognise(struct cursor file);

/* Fills in all of the profile, its id and service included. */
importer native_read;
