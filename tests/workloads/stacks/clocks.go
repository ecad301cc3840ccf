// Reads the clock through the vDSO, which Go calls on the thread's stack and not the goroutine's.
// Megabytes of heap lie around the threads' stacks, and each goroutine's is large and mostly unused.
package main

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"time"
)

var kept [][]byte

//go:noinline
func grow(depth int) byte {
	var local [1024]byte
	if depth > 0 {
		local[depth%1024] = grow(depth - 1)
	}
	return local[0]
}

//go:noinline
func watch() {
	for i := 0; i < 1000000; i++ {
		time.Now()
	}
}

func main() {
	debug.SetGCPercent(-1) // a collection would shrink the stacks
	done := make(chan bool)
	for thread := 0; thread < 8; thread++ {
		depth := thread % 2 * 2000
		kept = append(kept, bytes.Repeat([]byte{1}, 2<<20))
		go func() {
			runtime.LockOSThread()
			grow(depth)
			watch()
			done <- true
			select {}
		}()
		<-done
	}
}
