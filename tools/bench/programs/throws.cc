// Throws through a probed function, and says so if it is caught.
#include <cstdio>
#include <stdexcept>

extern "C" __attribute__((noinline)) int probed_thrower(int count);

int probed_thrower(int count)
{
    if (count > 0)
        throw std::runtime_error("caught");
    return count;
}

int main(int argc, char **)
{
    try {
        return probed_thrower(argc);
    } catch (const std::exception &error) {
        std::printf("the exception was %s\n", error.what());
    }
    return 0;
}
