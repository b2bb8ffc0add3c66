/* A C program that loads a library, runs it, and unloads it, twice. */
#include <dlfcn.h>

#include "program.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2 && !dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD));
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        CHECK(library);
        ((void (*)(long))dlsym(library, "plugin_run"))(50);
        CHECK(dlclose(library) == 0);
    }
}
