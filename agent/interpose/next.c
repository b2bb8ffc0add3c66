#include "interpose/interpose.h"

/* A version, which only the shared C library has. In a program linked with -static there would be
 * nothing behind the wrappers, and this makes its link fail instead. */
__asm__(".symver dlsym, dlsym@GLIBC_2.34");

static const char *const names[] = {
#define X(name) #name,
    WRAPPED(X)
#undef X
};

static void *_Atomic definitions[WRAPPED_COUNT];

UNSANITIZED void *next_definition(enum wrapped function)
{
    void *definition = LOAD_RELAXED(definitions[function]);
    if (definition)
        return definition;
    /* There is nothing after the agent if the C library comes before it. */
    int error = errno;
    if (!(definition = dlsym(RTLD_NEXT, names[function])))
        definition = dlsym(RTLD_DEFAULT, names[function]);
    errno = error;
    STORE_RELAXED(definitions[function], definition);
    return definition;
}

__attribute__((constructor(101))) static void find_definitions(void)
{
    for (enum wrapped function = 0; function < WRAPPED_COUNT; function++)
        next_definition(function);
}
