// One goroutine blocks in a system call. Another reads the clock and its own stack, which Go does on another stack.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

type till struct{ total int64 }

//go:noinline
func (t *till) count() {
	var callers [4]uintptr
	t.total += int64(runtime.Callers(0, callers[:]))
	for i := 0; i < 8; i++ {
		t.total += time.Now().UnixNano()
	}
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
	// Each argument adds a thread that works.
	if len(os.Args) > 1 {
		runtime.GOMAXPROCS(len(os.Args) + 1)
	}
	for range os.Args {
		go work()
	}
	rest() // @main
}
