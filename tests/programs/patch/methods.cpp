// As arguments.c, for what only C++ has.
#include <atomic>

#define KEPT __attribute__((noinline))

volatile long sink, zero;

namespace shop
{

enum class Size : unsigned char {
    small = 1,
    large = 200
};

struct Named {
    const char *name = "till";
    int hidden = 1;
};

struct Counted {
    std::atomic<long> uses{3};
};

struct Shared {
    int shared = 4;
};

// Its destructor has it passed by a pointer, small as it is.
struct Handle {
    int number;
    ~Handle()
    {
        sink = number;
    }
};

struct Till : Named, Counted, virtual Shared {
    int hidden = 2, n_;
    static int instances;

    KEPT explicit Till(int n) : n_(n)
    {
        sink = n + zero;
    }
    // NOLINTNEXTLINE(performance-unnecessary-value-param): how it is passed is under test.
    virtual KEPT Handle ring(Handle handle, const int &price, Size size)
    {
        sink = n_ + handle.number + price + int(size);
        return {price + 1};
    }
};

template <typename... Rest>
KEPT void add(int first, Rest... rest)
{
    sink = (first + ... + rest);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
KEPT void ignore_first(Handle, short second)
{
    sink = second;
}

} // namespace shop

int main()
{
    for (int i = 0; i < 100; i++) {
        int z = int(zero);
        shop::Till till(10 + z);
        sink = till.ring({11 + z}, 12 + z, shop::Size(200 + z)).number;
        shop::add(20 + z, 21L + z, short(-22 + z));
        shop::ignore_first({z}, short(30 + z));
    }
}
