// Usage: stacks SHAPE asleep|running [DEPTH [FRAME_BYTES]]. Builds a stack of that shape and stays at its end.
#define _GNU_SOURCE
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#ifndef FRAME_BYTES
#define FRAME_BYTES 8
#endif

enum { kStackSize = 1 << 17 };
volatile int sink, is_running, always = 1;

SEPARATE void stay(void) {
  struct timespec now;
  sink = (int)write(1, "ready\n", 6);
  while (always) sink = is_running ? clock_gettime(CLOCK_MONOTONIC, &now) : pause();
}

SEPARATE void second_handler(int number) {
  stay();
  sink = number;
}

SEPARATE void first_handler(int number) {
  raise(SIGUSR2);
  sink = number;
}

SEPARATE void interrupted(void) {
  raise(SIGUSR1);
  ++sink;
}

// The signal arrives at the first instruction, where the byte before belongs to another function.
#ifdef __aarch64__
SEPARATE void faults_at_once(void) { __asm__("udf #0"); }
#else
SEPARATE __attribute__((naked)) void faults_at_once(void) { __asm__("ud2"); }
#endif

#if defined(__x86_64__) && defined(__GCC_HAVE_DWARF2_CFI_ASM)
// Its unwind table finds the caller by a word below sp, as that of OpenSSL's SHA-2 does.
SEPARATE __attribute__((naked)) void spin_by_red_zone(void) {
  __asm__(
      "mov %rsp, %rax\n.cfi_def_cfa_register %rax\n"
      "sub $256, %rsp\nand $-256, %rsp\nmov %rax, 88(%rsp)\nmov %rax, -8(%rsp)\n"
      ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"  // The frame address is *(sp - 8) + 8.
      "xor %eax, %eax\n"
      "1: jmp 1b");
}

SEPARATE void use_red_zone(void) {
  sink = (int)write(1, "ready\n", 6);
  spin_by_red_zone();
  ++sink;
}
#endif

SEPARATE void coroutine(void) {
  stay();
  ++sink;
}

SEPARATE void descend(int depth) {
  volatile char room[FRAME_BYTES];
  room[0] = 1;
  depth > 1 ? descend(depth - 1) : stay();
  sink = room[0];
}

// Only the frame pointer tells the size of this frame, which holds the return addresses of earlier calls.
SEPARATE void sized_at_run_time(int size) {
  char* volatile room = alloca(size);
  room[0] = 1;
  stay();
  sink = room[0];
}

typedef void (*Caller)(void (*callee)(void));

#ifdef __aarch64__
// stp x29, x30, [sp, #-32]!; mov x29, sp or mov x29, #0; blr x0; ldp x29, x30, [sp], #32; ret
static const unsigned kCode[] = {0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
static const unsigned kFramelessCode[] = {0xa9be7bfd, 0xd280001d, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
#else
// push %rbp; mov %rsp, %rbp or xor %ebp, %ebp; make room; call; undo; return
static const unsigned char kCode[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x20, 0xff, 0xd7, 0xc9, 0xc3};
static const unsigned char kFramelessCode[] = {0x55, 0x31, 0xed, 0x48, 0x83, 0xec, 0x20, 0xff,
                                               0xd7, 0x48, 0x83, 0xc4, 0x20, 0x5d, 0xc3};
#endif

static Caller load_code(const void* code, size_t size) {
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, size);
  __builtin___clear_cache(page, (char*)page + size);
  return (Caller)page;
}

// As a JIT compiler would: makes a function that keeps a frame pointer and calls its argument, and names it.
SEPARATE void generate(void) {
  const Caller code = load_code(kCode, sizeof kCode);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx %zx made at run time\n", (unsigned long)code, sizeof kCode);
  fclose(map);
  code(stay);
  ++sink;
}

// The same without a frame pointer or a name.
SEPARATE void generate_frameless(void) {
  load_code(kFramelessCode, sizeof kFramelessCode)(stay);
  ++sink;
}

static void handle(int number, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaction(number, &action, NULL);
}

int main(int count, char** arguments) {
  const char* shape = arguments[1];
  is_running = strcmp(arguments[2], "running") == 0;
  const stack_t other = {.ss_sp = malloc(kStackSize), .ss_size = kStackSize};
  if (strstr(shape, "altstack") != NULL) sigaltstack(&other, NULL);
  const int flags = SA_ONSTACK | (strstr(shape, "siginfo") != NULL ? SA_SIGINFO : 0);
  handle(SIGUSR1, first_handler, flags);
  handle(SIGUSR2, second_handler, flags);
  handle(SIGILL, second_handler, flags);
  handle(SIGSEGV, second_handler, flags);
  void (*volatile nowhere)(void) = NULL;

  if (strstr(shape, "signals") != NULL) interrupted();
  if (strcmp(shape, "first") == 0) faults_at_once();
  if (strcmp(shape, "null") == 0) nowhere();
  if (strcmp(shape, "deep") == 0 && count > 3) descend(atoi(arguments[3]));
  if (strcmp(shape, "alloca") == 0) sized_at_run_time(4000);
  if (strcmp(shape, "generated") == 0) generate();
  if (strcmp(shape, "frameless") == 0) generate_frameless();
#if defined(__x86_64__) && defined(__GCC_HAVE_DWARF2_CFI_ASM)
  if (strcmp(shape, "red_zone") == 0) use_red_zone();
#endif
#ifdef __GLIBC__
  if (strcmp(shape, "context") == 0) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = other;
    makecontext(&context, coroutine, 0);
    setcontext(&context);
  }
#endif
  return 1;
}
