/* Runs the plug-in that its argument names. */
#include <dlfcn.h>

#include "program.h"

int main(int argc, char **argv)
{
    void *plug_in = argc > 1 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    CHECK(plug_in);
    void (*run)(void) = dlsym(plug_in, "plug_in_run");
    CHECK(run);
    run();
    return 0;
}
