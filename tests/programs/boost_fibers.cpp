// Boost.Context: one fiber has three times the work of another, and one is destroyed while it waits.
#include <boost/context/fiber.hpp>

#include "program.h"

#define COUNTED extern "C" __attribute__((noinline))

using boost::context::fiber;

enum {
    ROUNDS = 40
};

COUNTED void work(long us)
{
    burn_cpu_us(us);
}

COUNTED void wait_io(fiber &scheduler)
{
    scheduler = std::move(scheduler).resume();
}

COUNTED void refuse(fiber &scheduler)
{
    wait_io(scheduler);
    throw 1;
}

COUNTED void handle_heavy(fiber &scheduler)
{
    wait_io(scheduler);
    work(6900);
    WORK();
}

COUNTED void handle_light(fiber &scheduler)
{
    try {
        refuse(scheduler);
    } catch (int) {
        work(2300);
    }
    WORK();
}

COUNTED void wait_for_ever(fiber &scheduler)
{
    wait_io(scheduler);
    WORK();
}

COUNTED void note_end()
{
    WORK();
}

struct Ending {
    __attribute__((no_instrument_function, always_inline)) ~Ending()
    {
        note_end();
    }
};

COUNTED void serve(fiber &scheduler, void (*handle)(fiber &))
{
    Ending ending;
    for (int round = 0; round < ROUNDS; round++)
        handle(scheduler);
}

struct Server {
    void (*handle)(fiber &);

    __attribute__((no_instrument_function, always_inline)) fiber operator()(fiber &&scheduler) const
    {
        serve(scheduler, handle);
        return std::move(scheduler);
    }
};

int main()
{
    fiber heavy(Server{handle_heavy}), light(Server{handle_light}), idle(Server{wait_for_ever});
    idle = std::move(idle).resume();
    while (heavy) {
        heavy = std::move(heavy).resume();
        light = std::move(light).resume();
    }
}
