#include "observe/process.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "unit.h"

static int secret = 7;

/* A host says what its threads' ids are. */
START_TEST(only_the_process_itself_is_read)
{
    pid_t other = fork();
    if (other == 0)
        for (;;)
            pause();
    static const struct module_files files;
    struct modules modules = MODULES_WITH(&files);
    struct process *process = process_create(getpid(), false, &modules, &(struct settings){0});
    tasks_open(&process->tasks);
    struct foreign_memory *memory = &process->code.memory;
    int own = 0, anothers = 0;
    loaded_code_aim(&process->code, gettid());
    memory->copy(memory, &own, (uintptr_t)&secret, sizeof own);
    loaded_code_aim(&process->code, other);
    memory->copy(memory, &anothers, (uintptr_t)&secret, sizeof anothers);

    kill(other, SIGKILL);
    waitpid(other, NULL, 0);
    process_destroy(process);
    /* An emulator cannot copy at all. */
    ck_assert(own == secret || KERNEL(process_vm_readv, getpid()) == -ENOSYS);
    ck_assert_int_eq(anothers, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("loaded_code");
    tcase_add_test(cases, only_the_process_itself_is_read);
    Suite *suite = suite_create("loaded_code");
    suite_add_tcase(suite, cases);
    return suite;
}
