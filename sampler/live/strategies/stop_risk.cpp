#include "sampler/live/strategies/stop_risk.h"

#include <fmt/format.h>

#include <algorithm>

#include "sampler/model/interrupted_call.h"

namespace pausestack::sampler {

using namespace std::chrono_literals;

void KernelShare::update(uint64_t user, uint64_t system) {
  constexpr double kMemory = 20;  // Ticks.
  if (user < user_ || system < system_ || (user == user_ && system == system_)) return;
  const auto in_kernel = static_cast<double>(system - system_);
  const double ticks = in_kernel + static_cast<double>(user - user_);
  share_ = (share_.value_or(0) * weight_ + in_kernel) / (weight_ + ticks);
  weight_ = std::min(weight_ + ticks, kMemory);
  user_ = user;
  system_ = system;
}

// A restart begins the call's timeout afresh, so the gaps must soon grow longer than any timeout.
void BackOff::add_stop(Find find, TimePoint now) {
  static constexpr int kMostDoublings = 12;
  const auto doubled = [](Duration time, int count) { return time * (1 << std::min(count, kMostDoublings)); };
  if (find == Find::kFinishedCall) until_ = now + doubled(10ms, calls_in_a_row_);
  if (find == Find::kRestartedCall) until_ = now + doubled(100ms, calls_in_a_row_);
  if (find == Find::kDamagedCall) until_ = now + doubled(10s, damaged_calls_++);
  calls_in_a_row_ = find == Find::kUserCode ? 0 : calls_in_a_row_ + 1;
}

std::optional<double> StopRisk::kernel_share(const Capture& capture) {
  LiveThread& thread = *capture.thread;
  const auto [entry, is_new] = threads_.try_emplace(thread.key(), History{.has_slept = !capture.is_first});
  History& history = entry->second;
  const Stat stat = is_new ? thread.probe().read_stat().value_or(Stat()) : thread.last_sample().stat;
  history.kernel_share.update(stat.user_ticks, stat.system_ticks);
  history.has_slept |= stat.state == 'S';
  return history.kernel_share.value();
}

bool StopRisk::allows_stop(const Capture& capture, TimePoint now) {
  has_been_asked_ = true;
  const std::optional<double> share = kernel_share(capture);
  const History& history = threads_.at(capture.thread->key());
  // One that sleeps and has hardly run spends what time it has on its way into and out of the kernel.
  const bool is_probably_in_user_code = share ? *share < 0.5 : !history.has_slept;
  return is_probably_in_user_code && history.back_off.allows_stop(now);
}

void StopRisk::add_stop(const Capture& capture, bool has_damaged_call, TimePoint now) {
  if (!capture.stop) return;
  const std::optional<CallExit>& call = capture.stop->call;
  BackOff::Find find = BackOff::Find::kUserCode;
  if (call) find = was_interrupted(call->result) ? BackOff::Find::kRestartedCall : BackOff::Find::kFinishedCall;
  if (has_damaged_call) find = BackOff::Find::kDamagedCall;
  threads_[capture.thread->key()].back_off.add_stop(find, now);
  ++stops_;
  stops_in_calls_ += call ? 1 : 0;
}

void StopRisk::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) threads_.erase(key);
}

std::string StopRisk::describe() const {
  return fmt::format("a stop can land in a system call, which takes it for a signal ({} of {} did)", stops_in_calls_,
                     stops_);
}

}  // namespace pausestack::sampler
