#include "sampler/live/thread/live_thread.h"

#include <atomic>

namespace pausestack::sampler {
namespace {

std::atomic<uint64_t> next_key = 0;

}  // namespace

LiveThread::LiveThread(pid_t tid, std::unique_ptr<ThreadProbe> probe, bool was_there_at_start)
    : tid_(tid), key_(next_key++), probe_(std::move(probe)), state_(thread_state::New{was_there_at_start}) {}

bool LiveThread::has_just_run() const {
  const auto* asleep = std::get_if<thread_state::Asleep>(&state_);
  return asleep == nullptr || asleep->sleep.idle_pauses == 0;
}

ThreadAction LiveThread::observe(const Observation& observation) {
  const ThreadStep next = step(state_, observation);
  state_ = next.state;
  const Sleep* sleep = last_sleep(state_);
  if (sleep != nullptr && sleep->idle_pauses == kLongIdlePauses) probe_->expect_reads(false);
  return next.action;
}

}  // namespace pausestack::sampler
