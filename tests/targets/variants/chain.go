// One goroutine blocks in a system call. Another computes and reads the clock, which Go does on another stack.
package main

import (
	"syscall"
	"time"
)

type till struct{ total int64 }

//go:noinline
func (t *till) count() {
	for i := 0; i < 20; i++ {
		t.total += int64(i) ^ t.total
	}
	t.total += time.Now().UnixNano()
}

//go:noinline
func work() {
	t := &till{}
	syscall.Write(1, []byte("ready\n"))
	for {
		t.count() // @work
	}
}

//go:noinline
func rest() {
	for {
		syscall.Pause() // @rest
	}
}

func main() {
	go work()
	rest() // @main
}
