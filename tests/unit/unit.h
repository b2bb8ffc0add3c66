/* What every unit test program shares. */
#pragma once

#include <check.h>

#define CASE_COUNT(cases) ((int)(sizeof(cases) / sizeof((cases)[0])))

/* Each test program defines this; main() runs it. */
Suite *test_suite(void);
