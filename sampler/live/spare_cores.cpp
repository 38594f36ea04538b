#include "sampler/live/spare_cores.h"

#include <algorithm>

namespace pausestack::sampler {

SpareCores::SpareCores() {
  sched_getaffinity(0, sizeof allowed_, &allowed_);
  chosen_ = allowed_;
}

void SpareCores::avoid(const std::set<int>& busy) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::none_of(busy, [this](int cpu) { return CPU_ISSET(cpu, &chosen_); })) return;
  cpu_set_t spare = allowed_;
  for (const int cpu : busy) CPU_CLR(cpu, &spare);
  if (CPU_COUNT(&spare) == 0) spare = allowed_;
  if (CPU_EQUAL(&spare, &chosen_)) return;
  chosen_ = spare;
  for (const pthread_t member : members_) pthread_setaffinity_np(member, sizeof chosen_, &chosen_);
}

SpareCores::Membership::Membership(SpareCores& cores) : cores_(cores) {
  const std::lock_guard lock(cores_.mutex_);
  cores_.members_.push_back(pthread_self());
  sched_setaffinity(0, sizeof cores_.chosen_, &cores_.chosen_);
}

SpareCores::Membership::~Membership() {
  const std::lock_guard lock(cores_.mutex_);
  std::erase(cores_.members_, pthread_self());
  sched_setaffinity(0, sizeof cores_.allowed_, &cores_.allowed_);
}

}  // namespace pausestack::sampler
