/* memory_faults small|huge: touches 96 MiB of new pages in much(), and 32 MiB in little(). */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define MIB (1UL << 20)
#define NAMED __attribute__((noinline, used))

static volatile char *next;

static inline __attribute__((always_inline)) void touch(size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        next[at] = 1;
    next += size;
}

NAMED static void much(void)
{
    touch(6 * MIB);
}

NAMED static void little(void)
{
    touch(2 * MIB);
}

NAMED static void again(void)
{
    next -= 8 * MIB;
    touch(8 * MIB);
}

int main(int argc, char **argv)
{
    char *area = mmap(NULL, 130 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(area, 130 * MIB,
            argc > 1 && !strcmp(argv[1], "huge") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    next = area + (-(uintptr_t)area & (2 * MIB - 1));
    for (int i = 0; i < 16; i++) {
        much();
        little();
        again();
    }
    return 0;
}
