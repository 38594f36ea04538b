#include "sampler/os/priority.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace pausestack::sampler {
namespace {

// struct sched_attr, for which glibc 2.36 has no header that can be used beside <sched.h>.
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = SCHED_OTHER;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t priority = 0;
  uint64_t runtime = 0, deadline = 0, period = 0;
};

constexpr uint64_t kShortestSliceNs = 100'000;

}  // namespace

bool raise_priority(int rank) {
  const sched_param parameters{.sched_priority = rank};
  if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0) return true;
  prctl(PR_SET_TIMERSLACK, 1);
  SchedulingAttributes attributes;
  syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0);
  attributes.runtime = kShortestSliceNs;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
  return false;
}

void lower_priority() {
  const sched_param parameters{};
  sched_setscheduler(0, SCHED_BATCH, &parameters);
}

}  // namespace pausestack::sampler
