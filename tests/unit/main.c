#include <stdlib.h>

#include "unit.h"

int main(void)
{
    /* Check's own limit of 4 s is too tight under a sanitizer on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "60", 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    /* A mistyped CK_RUN_CASE runs nothing, which must not pass. */
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
