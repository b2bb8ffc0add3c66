/* usage: upgrades MODE. Does to its own files what a package upgrade would. Its folder has two builds of
 * hosts/plugin.c, as libpart.so and new.so, and another program as new. */
#include <dlfcn.h>
#include <grp.h>
#include <sys/mman.h>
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

static void overwrites(void)
{
    void *library = load();
    use(library);
    CHECK(dlclose(library) == 0 && system("cp new.so libpart.so") == 0);
}

static int is_mapped(const char *name)
{
    static char maps[1 << 20];
    FILE *file = fopen("/proc/self/maps", "r");
    maps[fread(maps, 1, sizeof maps - 1, file)] = '\0';
    fclose(file);
    return strstr(maps, name) != NULL;
}

static void unloads(void)
{
    void *library = load();
    use(library);
    CHECK(dlclose(library) == 0);
    int (*flush)(void) = dlsym(RTLD_DEFAULT, "ember_flush");
    for (int uploads = 0; uploads < 2;)
        uploads += flush() == 0;
    CHECK(!is_mapped("libpart.so"));
}

/* As libdw does, and many a program that wants to know where a library is. */
static void reads_its_maps(void)
{
    /* Without gaps, a new mapping comes just below the last. */
    for (int i = 0; i < 1000; i++)
        CHECK(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    Dl_info library;
    CHECK(dladdr(dlsym(load(), "plugin_run"), &library));
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "libpart.so"))
        continue;
    fclose(maps);
    CHECK(strtoul(line, NULL, 16) == (unsigned long)library.dli_fbase);
}

static void starts_the_agent_late(void)
{
    void *library = load();
    upgrade();
    CHECK(dlopen(getenv("TEST_AGENT"), RTLD_NOW));
    use(library);
}

/* Does what each line says, and echoes it. */
static void obeys(void)
{
    void *library = NULL;
    for (char line[512], path[512]; fgets(line, sizeof line, stdin); fputs(line, stdout), fflush(stdout)) {
        gid_t group;
        if (sscanf(line, "load %511s", path) == 1)
            CHECK((library = dlopen(path, RTLD_NOW)));
        else if (sscanf(line, "drop %u", &group) == 1)
            CHECK(setgroups(1, &group) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
        else if (strcmp(line, "use\n") == 0)
            use(library);
        else if (strcmp(line, "unload\n") == 0)
            CHECK(library && dlclose(library) == 0);
        else if (*line == '!')
            CHECK(system(line + 1) == 0);
    }
}

int main(int argc, char **argv)
{
    MODE(deletes);
    MODE(obeys);
    MODE(forks);
    MODE(reloads);
    MODE(overwrites);
    MODE(unloads);
    MODE(reads_its_maps);
    MODE(starts_the_agent_late);
    return 2;
}
