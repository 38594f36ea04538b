// Two functions with the same code, of which a linker may keep one copy. The argument chooses the one that runs.
#include <stdio.h>
#include <string.h>

volatile long total;

__attribute__((noinline)) void add_credits(long count) {
  for (long i = 0; i < count; ++i) total += i;  // @add_credits
}

__attribute__((noinline)) void add_debits(long count) {
  for (long i = 0; i < count; ++i) total += i;  // @add_debits
}

int main(int count, char** arguments) {
  void (*volatile chosen)(long) = add_debits;
  const long for_ever = count > 1 ? 1L << 60 : 0;
  puts("ready");
  fflush(stdout);
  if (strcmp(arguments[1], "add_credits") == 0) add_credits(for_ever);
  if (strcmp(arguments[1], "add_debits") == 0) add_debits(for_ever);
  chosen(for_ever);
  return 1;
}
