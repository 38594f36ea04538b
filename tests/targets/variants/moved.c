// Replaces the pages of its own code with an anonymous copy, as for huge pages. With an argument, the copy is of
// something else.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

extern char etext[];
enum { kPage = 4096 };

// Pages of its own, which can be changed without harm.
__asm__(".text; .balign 4096; ballast: .fill 65536, 1, 0xcc");
extern char ballast[];

__attribute__((noipa)) void digest(void) {
  puts("ready");
  fflush(stdout);
  for (volatile long i = 0;; ++i) continue;  // @digest
}

int main(int count, char** arguments) {
  (void)arguments;
  const uintptr_t first = (uintptr_t)main < (uintptr_t)ballast ? (uintptr_t)main : (uintptr_t)ballast;
  char* start = (char*)(first / kPage * kPage);
  const size_t size = (size_t)(etext - start + kPage - 1) / kPage * kPage;
  char* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, start, size);
  if (count > 1) memset(copy + (ballast - start), 0x90, 65536);
  mprotect(copy, size, PROT_READ | PROT_EXEC);
  mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
  digest();  // @main
}
