#include "outside/processes.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

static _Atomic pid_t newest_child;
static atomic_bool is_done;

static void *start_and_reap_children(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        newest_child = child;
        waitpid(child, NULL, 0);
    }
    is_done = true;
    return unused;
}

/* One with no parent would be taken for a stranger, and what it recorded thrown away. */
START_TEST(a_process_that_is_being_reaped_has_its_parent_or_is_gone)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, start_and_reap_children, NULL), 0);
    unsigned orphans = 0;
    for (struct process_status status; !is_done;)
        orphans += processes_read_status(newest_child, &status) && !status.parent;
    pthread_join(thread, NULL);
    ck_assert_uint_eq(orphans, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("processes");
    tcase_add_test(cases, a_process_that_is_being_reaped_has_its_parent_or_is_gone);
    Suite *suite = suite_create("processes");
    suite_add_tcase(suite, cases);
    return suite;
}
