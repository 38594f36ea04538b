// A little of everything between two breakpoints, to be walked from every instruction.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))
#ifdef __aarch64__
#define BREAKPOINT() __asm__ volatile("brk #3" ::: "memory")
// Under emulation a tick always comes between two steps, and makes the vdso read the clock again.
#define clock_gettime clock_getres
#else
// The long form, because compilers use the short one for what cannot be reached.
#define BREAKPOINT() __asm__ volatile(".byte 0xcd, 3" ::: "memory")
#endif

volatile int sink, size = 12;

SEPARATE int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

SEPARATE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// A build may put it out of a branch's reach, so that the linker adds veneers.
__attribute__((section(".far"))) SEPARATE int ends_in_a_jump(int n) { return fibonacci(n / 2); }

SEPARATE int choose(int n) {
  switch (n) {
    case 0:
      return fibonacci(3) + 1;
    case 1:
      return sink * 3;
    case 2:
      return ends_in_a_jump(4);
    case 3:
      return atoi("17") + sink;
    case 4:
      return sink ^ 5;
    case 5:
      return fibonacci(2) * sink;
    default:
      return 0;
  }
}

SEPARATE int sort(int count) {
  int* numbers = alloca(count * sizeof(int));
  for (int i = 0; i < count; ++i) numbers[i] = choose(i) % 7;
  qsort(numbers, count, sizeof(int), compare);
  return numbers[0];
}

SEPARATE int realigned(int n) {
  _Alignas(64) char text[64];
  snprintf(text, sizeof text, "%d %s", n, "bottles");
  return (int)strlen(text);
}

int main(void) {
  struct timespec now;
  BREAKPOINT();
  sink = sort(size);
  sink = realigned(ends_in_a_jump(size));
  clock_gettime(CLOCK_MONOTONIC, &now);
  BREAKPOINT();
  return 0;
}
