// C++20 coroutines: a generator, tasks that pass control to each other, and tasks that move between threads.
#include <coroutine>
#include <exception>
#include <pthread.h>

#include "program.h"

#define BARE __attribute__((no_instrument_function, always_inline))

enum {
    ROUNDS = 1000
};

struct Pause {
    BARE bool await_ready() noexcept
    {
        return false;
    }
    BARE void await_suspend(std::coroutine_handle<>) noexcept
    {
    }
    BARE void await_resume() noexcept
    {
    }
};

// Starts when it is awaited or resumed, and ends by passing control to whoever awaited it.
struct Task {
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;

    struct Finish {
        BARE bool await_ready() noexcept
        {
            return false;
        }
        BARE std::coroutine_handle<> await_suspend(Handle self) noexcept
        {
            return self.promise().waiter;
        }
        BARE void await_resume() noexcept
        {
        }
    };

    struct promise_type {
        std::coroutine_handle<> waiter;
        BARE promise_type() : waiter(std::noop_coroutine())
        {
        }
        BARE Task get_return_object()
        {
            return Task(Handle::from_promise(*this));
        }
        BARE Pause initial_suspend()
        {
            return {};
        }
        BARE Finish final_suspend() noexcept
        {
            return {};
        }
        BARE void return_void()
        {
        }
        BARE void unhandled_exception()
        {
            std::terminate();
        }
    };

    Handle handle;
    BARE explicit Task(Handle own) : handle(own)
    {
    }
    BARE Task(Task &&other) noexcept : handle(other.handle)
    {
        other.handle = nullptr;
    }
    BARE ~Task()
    {
        if (handle)
            handle.destroy();
    }
    BARE bool await_ready()
    {
        return false;
    }
    BARE Handle await_suspend(std::coroutine_handle<> waiter)
    {
        handle.promise().waiter = waiter;
        return handle;
    }
    BARE void await_resume()
    {
    }
};

extern "C" {

__attribute__((noinline)) void leaf()
{
    WORK();
}

__attribute__((noinline)) void after()
{
    WORK();
}

__attribute__((noinline)) void resume(Task &task)
{
    task.handle.resume();
    after();
    WORK();
}
}

__attribute__((noinline)) Task produce()
{
    for (int round = 0; round < ROUNDS; round++) {
        leaf();
        co_await Pause();
    }
}

__attribute__((noinline)) Task inner()
{
    leaf();
    co_return;
}

__attribute__((noinline)) Task outer()
{
    for (int round = 0; round < ROUNDS; round++)
        co_await inner();
}

extern "C" {

__attribute__((noinline)) void generate()
{
    Task task = produce();
    while (!task.handle.done())
        resume(task);
}

__attribute__((noinline)) void transfer()
{
    Task task = outer();
    resume(task);
}

__attribute__((noinline)) void *resume_half(void *task)
{
    for (int round = 0; round < ROUNDS / 2; round++)
        resume(*static_cast<Task *>(task));
    return nullptr;
}

__attribute__((noinline)) void move()
{
    Task task = produce();
    for (int half = 0; half < 2; half++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, nullptr, resume_half, &task) == 0 &&
              pthread_join(thread, nullptr) == 0);
    }
}
}

int main()
{
    generate();
    transfer();
    move();
}
