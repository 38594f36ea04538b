// A goroutine that sleeps in C, on its thread's own stack.
package main

// #include <unistd.h>
// __attribute__((noinline)) int nap(void) { return pause() + 1; }
import "C"

import "fmt"

func rest() {
	C.nap()
}

func main() {
	fmt.Println("ready")
	rest()
}
