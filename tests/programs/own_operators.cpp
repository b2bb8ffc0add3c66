// A plug-in whose blocks have a header, so that no other operator can free them.
#include <cstddef>

#include "program.h"

constexpr size_t header_bytes = 16;

__attribute__((noinline)) void *operator new(size_t size)
{
    char *header = static_cast<char *>(malloc(header_bytes + size));
    return header + header_bytes;
}

void operator delete(void *block) noexcept
{
    free(static_cast<char *>(block) - header_bytes);
}

void operator delete(void *block, size_t) noexcept
{
    free(static_cast<char *>(block) - header_bytes);
}

extern "C" void plug_in_run()
{
    for (int i = 0; i < 1000; i++) {
        char *volatile block = reinterpret_cast<char *>(new int(i));
        free(block - header_bytes); // As an inlined delete does.
    }
}
