/*
 * process_cases stuck: sleeps under a stack page that never comes, and says when it is asked for.
 * process_cases copied MS: computes in an anonymous copy of its own code.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))

extern char etext[];
static volatile uint64_t sum;

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

NAMED static int under_a_slow_page(void)
{
    size_t page = (size_t)getpagesize();
    char area[3 * page];
    char *slow = area + (-(uintptr_t)area & (page - 1));
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
    struct uffdio_register range = {{(uintptr_t)slow, page}, UFFDIO_REGISTER_MODE_MISSING, 0};
    struct uffd_msg fault;

    if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        madvise(slow, page, MADV_DONTNEED) || ioctl(fd, UFFDIO_REGISTER, &range)) {
        say("no userfaultfd");
        return 1;
    }
    say("ready");
    while (read(fd, &fault, sizeof(fault)) > 0)
        say("asked");
    return 1;
}

NAMED static void in_the_copy(long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        for (int i = 0; i < 1000000; i++)
            sum += i;
}

NAMED static int copy_own_code(void)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char *start = (char *)((uintptr_t)in_the_copy & ~(page - 1));
    size_t size = ((size_t)(etext - start) + page - 1) & ~(page - 1);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(copy, start, size);
    return mprotect(copy, size, PROT_READ | PROT_EXEC) ||
           mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start;
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return under_a_slow_page() + 1;
    if (copy_own_code())
        return 1;
    say("ready");
    getchar();
    in_the_copy(atol(argv[2]));
    return 0;
}
