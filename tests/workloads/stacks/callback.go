// C calls back into Go: on a goroutine's thread, and on a thread that C started.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <pthread.h>

long back(long);

static __attribute__((noinline)) void *bridge(void *result)
{
    for (int i = 0; i < 150; i++)
        *(long *)result += back(1000000);
    return result;
}

static __attribute__((noinline)) void *own_thread(void *result)
{
    return (char *)bridge(result) + 1;
}

static __attribute__((noinline)) long call_here(void)
{
    long result = 0;

    bridge(&result);
    return result;
}

static long call_there(void)
{
    long result = 0;
    pthread_t thread;

    pthread_create(&thread, 0, own_thread, &result);
    pthread_join(thread, 0);
    return result;
}
*/
import "C"

import "os"

//go:noinline
func leaf(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = sum*31 + i
	}
	return
}

//export back
func back(rounds C.long) C.long {
	return C.long(leaf(int(rounds)))
}

func main() {
	if os.Args[1] == "here" {
		C.call_here()
	} else {
		C.call_there()
	}
}
