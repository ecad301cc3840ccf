/*
 * install_target FILE MS: opens FILE, says "ready" and waits for a line on stdin. Then it writes
 * to FILE, is busy in the kernel for MS milliseconds under install_busy(), says "done", and ends
 * with stdin.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static char data[1 << 20];

void install_busy(long duration_ms);

__attribute__((noinline)) void install_busy(long duration_ms)
{
    int zero = open("/dev/zero", O_RDONLY);

    for (clock_t until = clock() + duration_ms * CLOCKS_PER_SEC / 1000; clock() < until;)
        if (read(zero, data, sizeof(data)) < 0)
            err(1, "read");
    close(zero);
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open(argv[1], O_WRONLY | O_CREAT, 0600) : -1;

    if (fd < 0)
        err(1, "open");
    setlinebuf(stdout);
    puts("ready");
    getchar();
    if (write(fd, data, 12345) < 0)
        err(1, "write");
    install_busy(strtol(argv[2], NULL, 10));
    puts("done");
    while (getchar() != EOF)
        continue;
    return 0;
}
