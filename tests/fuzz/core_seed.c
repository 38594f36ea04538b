// The program whose core file scripts/fuzz starts from: small, with a deadlock and a few other waits.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void* take_lock(void* argument) {
  pthread_mutex_lock(&lock);
  return argument;
}

static void* poll_then_stop(void* argument) {
  struct pollfd nothing = {-1, POLLIN, 0};
  poll(&nothing, 1, 100);
  raise(SIGTRAP);
  return argument;
}

int main(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16384);
  pthread_t waiter;
  pthread_t stopper;
  pthread_mutex_lock(&lock);
  pthread_create(&waiter, &small, take_lock, NULL);
  pthread_create(&stopper, &small, poll_then_stop, NULL);
  return pthread_join(waiter, NULL);
}
