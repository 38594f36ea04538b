// A library through which Python calls itself back, and in which it waits.
#include <pthread.h>
#include <unistd.h>

static volatile int calls;
static pthread_mutex_t g_native = PTHREAD_MUTEX_INITIALIZER;

void call_back(void (*function)(void)) {
  function();  // @call_back
  ++calls;
}

void rest(void) {
  for (;;) pause();  // @rest
}

void spin(long turns) {
  while (turns-- > 0) ++calls;
}

void take_native_lock(void) { pthread_mutex_lock(&g_native); }

static void* run_function(void* function) {
  call_back((void (*)(void))function);
  return NULL;
}

void call_from_new_thread(void (*function)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_function, (void*)function);
}
