/* usage: upgrades MODE. Does to its own files what a package upgrade would. Its folder has two builds of
 * hosts/plugin.c, as libpart.so and new.so, and another program as new. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

void plugin_run(long us) __attribute__((weak));

static void *load(void)
{
    void *library = dlopen("./libpart.so", RTLD_NOW);
    CHECK(library);
    return library;
}

static void upgrade(void)
{
    CHECK(rename("new.so", "libpart.so") == 0 && rename("new", "upgrades") == 0);
}

KEPT void use(void *library)
{
    void (*run)(long) = library ? (void (*)(long))dlsym(library, "plugin_run") : plugin_run;
    run(100000);
    WORK();
}

static void use_in_a_child(void *library)
{
    int status;
    if (fork() == 0)
        use(library);
    else
        CHECK(wait(&status) > 0 && status == 0);
}

static void deletes(void)
{
    void *library = load();
    CHECK(unlink("libpart.so") == 0 && unlink("upgrades") == 0);
    use(library);
}

static void forks(void)
{
    void *library = plugin_run ? NULL : load();
    upgrade();
    use_in_a_child(library);
}

static void reloads(void)
{
    void *library = load();
    upgrade();
    use(library);
    CHECK(dlclose(library) == 0);
    use(load());
}

static void starts_the_agent_late(void)
{
    void *library = load();
    upgrade();
    CHECK(dlopen(getenv("TEST_AGENT"), RTLD_NOW));
    use(library);
}

int main(int argc, char **argv)
{
    MODE(deletes);
    MODE(forks);
    MODE(reloads);
    MODE(starts_the_agent_late);
    return 2;
}
