// Stays where LeakSanitizer's check begins: the helper exists and has yet to attach, and the main thread spins.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static char stack[1 << 16];

static int helper(void* unused) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  pause();
  return unused != NULL;
}

int main(void) {
  if (clone(helper, stack + sizeof stack, CLONE_VM | CLONE_UNTRACED, NULL) < 0 || write(1, "ready\n", 6) < 0) return 1;
  for (;;) sched_yield();
}
