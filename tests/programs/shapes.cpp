// One virtual call that reaches three classes, 60%, 30% and 10% of the time.
#include "program.h"

struct Shape {
    virtual ~Shape() = default;
    virtual int corners() const = 0;
};

struct Square : Shape {
    int corners() const override
    {
        return 4;
    }
};

struct Triangle : Shape {
    int corners() const override
    {
        return 3;
    }
};

struct Circle : Shape {
    int corners() const override
    {
        return 0;
    }
};

KEPT int measure(const Shape *volatile shape)
{
    return shape->corners() + 1; // site: corners
}

int main()
{
    const Square square;
    const Triangle triangle;
    const Circle circle;
    const Shape *const shapes[] = {&square, &square,   &square,   &square,   &square,
                                   &square, &triangle, &triangle, &triangle, &circle};
    int sum = 0;
    for (int i = 0; i < 10000; i++)
        sum += measure(shapes[i % 10]);
    return sum != 43000;
}
