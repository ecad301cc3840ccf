/* Small helpers for workloads. A step that fails ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)

static inline long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(99);
    }
    return result;
}

/* A call that nothing else makes, and that shows a number: lseek(-1, number, SEEK_SET). */
static inline void mark(long number)
{
    syscall(SYS_lseek, -1, number, SEEK_SET);
}

static inline void wait_for_a_byte(void)
{
    char byte;

    MUST(read(STDIN_FILENO, &byte, 1));
}

struct scene {
    const char *name;
    void (*play)(char **args);
};

static inline int play_scene(const struct scene *scene, char **argv)
{
    for (; argv[1] && scene->name; scene++) {
        if (!strcmp(scene->name, argv[1])) {
            scene->play(argv + 2);
            return 0;
        }
    }
    fprintf(stderr, "%s: no such scene\n", argv[0]);
    return 2;
}

static inline long number(const char *text)
{
    return strtol(text, NULL, 10);
}
