// Threads that sleep in syscall(), which calls nothing and so has no need to save its return address.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { kWait = 128, kWake };  // Of a private futex.

int word, seven = 7;
volatile int sink;
long (*volatile pointers[2])(long, ...);

SEPARATE void wake_then_wait(void) {
  syscall(SYS_futex, &sink, kWake, 1, 0);
  syscall(SYS_futex, &word, kWait, 0, 0);  // @by_argument
  ++sink;
}

SEPARATE void wait_twice(void) {
  syscall(SYS_futex, &word, kWait, 0, 0);  // @first_of_two
  ++sink;
  syscall(SYS_futex, &word, kWait, 0, 0);
  ++sink;
}

SEPARATE void wait_in_tail_call(void) { syscall(SYS_futex, &word, kWait, 0, 0); }

SEPARATE void call_the_tail(void) {
  wait_in_tail_call();  // @before_tail
  ++sink;
}

SEPARATE void wait_through_pointer(void) {
  pointers[sink & 1](SYS_futex, &word, kWait, 0, 0);  // @through_pointer
  ++sink;
}

#define THREAD(name, body)                     \
  void* name(void* unused) {                   \
    pthread_setname_np(pthread_self(), #name); \
    body;                                      \
    ++sink;                                    \
    return unused;                             \
  }
THREAD(told, wake_then_wait())
THREAD(alike, wait_twice())
THREAD(tail, call_the_tail())
THREAD(indirect, wait_through_pointer())
THREAD(outermost, syscall(SYS_futex, &seven, kWait, 7, 0))  // @outermost

int main(void) {
  void* (*const threads[])(void*) = {told, alike, tail, indirect, outermost};
  pointers[0] = pointers[1] = syscall;
  pthread_t thread = 0;
  for (int i = 0; i < 5; ++i) pthread_create(&thread, NULL, threads[i], NULL);
  puts("ready");
  fflush(stdout);
  return pause();
}
