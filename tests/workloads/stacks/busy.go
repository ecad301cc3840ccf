// Computes on a goroutine, reading the clock and making garbage as it goes.
package main

import "time"

var kept [][]byte

//go:noinline
func leaf(n int) int {
	sum := 0
	for i := 0; i < n; i++ {
		sum += i ^ sum
	}
	return sum
}

//go:noinline
func middle(done chan bool) {
	for round := 0; round < 30000; round++ {
		leaf(10000)
		for i := 0; i < 20; i++ {
			time.Now()
		}
		kept = append(kept[:len(kept)%64], make([]byte, 4096))
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go middle(done)
	<-done
}
