// Runs a program from a memfd.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int count, char** arguments) {
  const int copy = memfd_create("program", MFD_CLOEXEC);
  if (count < 2 || sendfile(copy, open(arguments[1], O_RDONLY), NULL, 1 << 30) <= 0) return 1;
  return fexecve(copy, arguments + 1, environ);
}
