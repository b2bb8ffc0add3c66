// Each way to throw, and calls that run during an exception but are not thrown through. It is also a library.
#include <execinfo.h>

#include <exception>

#include "program.h"

#define COUNTED extern "C" __attribute__((noinline))

COUNTED void thrower()
{
    throw 1;
}

COUNTED void inner_thrower()
{
    throw 2;
}

COUNTED void look_back()
{
    void *addresses[16];
    CHECK(backtrace(addresses, 16) > 0);
}

COUNTED void clean_up()
{
    try {
        inner_thrower();
    } catch (int) {
        WORK();
    }
    look_back();
    WORK();
}

struct Guard {
    __attribute__((no_instrument_function, always_inline)) ~Guard()
    {
        clean_up();
    }
};

COUNTED void guarded()
{
    Guard guard;
    thrower();
}

COUNTED void rethrower()
{
    try {
        guarded();
    } catch (int) {
        throw;
    }
}

COUNTED void keeper(std::exception_ptr *kept)
{
    try {
        rethrower();
    } catch (int) {
        *kept = std::current_exception();
    }
}

COUNTED void late_thrower(const std::exception_ptr *kept)
{
    std::rethrow_exception(*kept);
}

COUNTED void catcher()
{
    std::exception_ptr kept;
    keeper(&kept);
    try {
        late_thrower(&kept);
    } catch (int) {
        WORK();
    }
}

COUNTED void plugin_run(long rounds)
{
    while (rounds--)
        catcher();
    WORK();
}

int main()
{
    plugin_run(100);
}
