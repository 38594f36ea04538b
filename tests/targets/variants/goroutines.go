// Goroutines that wait in many ways, pile up, or are healthy. `goroutines MODE [COUNT]` says when they are all in place.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	ledger  sync.Mutex
	catalog sync.RWMutex
	jobs    = make(chan int)
	results = make(chan int)
	total   int
)

type account struct {
	balance int
	lock    sync.Mutex
}

func ready() {
	time.Sleep(100 * time.Millisecond)
	runtime.GC() // From the second collection on, Go notes when waits began.
	runtime.GC()
	time.Sleep(50 * time.Millisecond)
	fmt.Println("ready")
}

func post() {
	ledger.Lock() // @post
	total++
	ledger.Unlock()
}

func audit() {
	ledger.Lock()
	defer ledger.Unlock()
	<-make(chan int) // @audit
}

func lookUp() {
	catalog.RLock()
	total++
	catalog.RUnlock()
}

func reload() {
	catalog.Lock()
	time.Sleep(time.Hour)
	catalog.Unlock()
}

func work() {
	for job := range jobs { // @work
		total += job
	}
}

func report() {
	results <- 1 // @report
}

func choose() {
	select {
	case <-jobs:
	case <-time.After(time.Hour):
	}
}

//go:noinline
func transfer(from, to *account) {
	from.lock.Lock()
	time.Sleep(20 * time.Millisecond)
	to.lock.Lock() // @transfer
	to.balance++
	to.lock.Unlock()
	from.lock.Unlock()
}

func recurse(depth int) {
	if depth == 0 {
		var never chan int
		<-never
	}
	recurse(depth - 1)
}

func spin() {
	for {
		total++ // @spin
	}
}

func start(count int, job func()) {
	for i := 0; i < count; i++ {
		go job() // @go
	}
}

func everyKind() {
	start(1, audit)
	start(1, reload)
	time.Sleep(20 * time.Millisecond)
	start(3, post)
	start(2, lookUp)
	start(2, work)
	start(2, report)
	start(1, choose)
	start(1, func() { recurse(20) })
	var group sync.WaitGroup
	group.Add(1)
	start(1, group.Wait)
	condition := sync.NewCond(&sync.Mutex{})
	start(1, func() { condition.L.Lock(); condition.Wait() })
	reader, writer, _ := os.Pipe()
	start(1, func() { reader.Read(make([]byte, 1)); writer.Close() })
	ends := make([]int, 2)
	syscall.Pipe(ends)
	start(1, func() { syscall.Read(ends[0], make([]byte, 1)) })
	start(100, func() {})
}

func main() {
	count := 1
	if len(os.Args) > 2 {
		count, _ = strconv.Atoi(os.Args[2])
	}
	switch os.Args[1] {
	case "kinds":
		everyKind()
	case "mutex":
		start(1, audit)
		time.Sleep(20 * time.Millisecond)
		start(count, post)
	case "send":
		start(count, report)
	case "pool":
		start(count, work)
	case "crossed":
		one, other := new(account), new(account)
		go transfer(one, other)
		go transfer(other, one)
	case "spin":
		start(1, spin)
	case "churn":
		start(count, func() {
			for {
				post()
				go post()
				time.Sleep(time.Duration(count) * 20 * time.Microsecond)
			}
		})
	}
	ready()
	time.Sleep(time.Hour)
}
