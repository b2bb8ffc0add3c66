/* Opens deep_plug_in.c with RTLD_DEEPBIND, which binds it to the C library's allocator whatever ours is. */
#include <dlfcn.h>
#include <malloc.h>

#include "blocks.h"

KEPT void *produce(void *(*allocate)(size_t))
{
    return used(allocate(4 * MIB));
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    void *plug_in = dlopen(argv[1], RTLD_DEEPBIND | (strcmp(argv[2], "lazy") ? RTLD_NOW : RTLD_LAZY));
    CHECK(plug_in);
    void (*consume)(void *) = dlsym(plug_in, "consume");
    consume(produce(dlsym(RTLD_DEFAULT, "mallctl") ? dlsym(plug_in, "malloc") : (void *)malloc));

    size_t before = mallinfo2().hblkhd + mallinfo2().uordblks;
    ((void *(*)(void))dlsym(plug_in, "leak"))();
    CHECK(mallinfo2().hblkhd + mallinfo2().uordblks >= before + 2 * MIB);
    return 0;
}
