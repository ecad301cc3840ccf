// A template method in a namespace, which calls an inlined one.
#include <ctime>

namespace shop
{
template <typename T> struct Cart {
    __attribute__((always_inline)) void add(T amount)
    {
        for (int i = 0; i < 100000; i++)
            sum = sum + amount;
    }
    __attribute__((noinline, used)) void fill(T amount)
    {
        while (std::clock() < CLOCKS_PER_SEC / 5)
            add(amount);
    }
    volatile T sum = 0;
};
} // namespace shop

int main()
{
    shop::Cart<long> cart;

    cart.fill(1);
    return cart.sum == 0;
}
