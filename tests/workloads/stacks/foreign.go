// Computes in C code that keeps something else in the frame pointer's register.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
__attribute__((noinline)) long churn(long rounds)
{
    volatile long sum = 0;

    for (long i = 0; i < rounds; i++) {
#ifdef __x86_64__
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
        sum += i;
    }
    return sum;
}
*/
import "C"

//go:noinline
func call(done chan bool) {
	for round := 0; round < 600; round++ {
		C.churn(1000000)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go call(done)
	<-done
}
