// One call chain, built in many ways. The main thread sleeps at its end and a second thread runs there. On the way
// lie an inlined call, the cold part of a function, and a call that is its function's last instruction.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

volatile int sink, is_sleeping, is_ready, always = 1;
const char* volatile text = "some text to measure";

SEPARATE void work(void) {
  struct timespec now;
  if (is_sleeping && !is_ready) is_ready = (int)write(1, "ready\n", 6);
  clock_gettime(CLOCK_MONOTONIC, &now);
  sink += (int)strlen(text) + (int)now.tv_nsec;
}

SEPARATE void rest(void) {
  is_sleeping = 1;
  pause();  // @rest
  ++sink;
}

SEPARATE void leaf(void (*job)(void)) {
  while (always) job();  // @leaf
}

SEPARATE __attribute__((cold, noreturn)) void last(void (*job)(void)) {
  leaf(job);  // @last
  abort();
}

static inline __attribute__((always_inline)) void middle(void (*job)(void)) {
  if (always) last(job);  // @middle
}

SEPARATE int outer(void (*job)(void)) {
  volatile char room[200];
  room[0] = (char)getpid();
  middle(job);  // @outer
  return room[0];
}

SEPARATE void* worker(void* unused) {
  sink = outer(work);  // @worker
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  sink = outer(rest);  // @main
  return 0;
}
