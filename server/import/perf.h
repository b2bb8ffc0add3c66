/* The text that perf script prints. Each event is a metric, and each stack starts with its thread's name. */
#pragma once

#include "import/importer.h"

bool perf_recognise(struct cursor file);
importer perf_read;
