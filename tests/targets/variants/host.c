// Waits inside each library that it is given, until SIGUSR1, and unloads it before it loads the next.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

static sigset_t next;
static int turn;

static void wait_for_next(void) {
  printf("ready %d\n", turn);
  fflush(stdout);
  while (sigwaitinfo(&next, NULL) < 0) continue;
}

int main(int count, char** libraries) {
  sigaddset(&next, SIGUSR1);
  sigprocmask(SIG_BLOCK, &next, NULL);
  for (turn = 1; turn < count; ++turn) {
    void* library = dlopen(libraries[turn], RTLD_NOW);
    if (library == NULL) return 1;
    ((void (*)(void (*)(void)))dlsym(library, "enter"))(wait_for_next);  // @host
    dlclose(library);
  }
  return 0;
}
