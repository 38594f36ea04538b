#include "sampler/live/target/dormant_threads.h"

#include <algorithm>

namespace pausestack::sampler {
namespace {

constexpr size_t kLeastDormant = 100;  // Fewer are cheap to check.
constexpr uint64_t kWaryPauses = 500;
constexpr uint64_t kPausesPerRound =
    32;  // Each is still checked this often, for a run too short for the clock to show.

bool is_dormant(const LiveThread& thread) {
  constexpr uint32_t kPausesIfNeverRun = 10;
  constexpr uint32_t kPausesAfterRun = 1000;
  const auto* asleep = std::get_if<thread_state::Asleep>(&thread.state());
  return asleep != nullptr && asleep->sleep.runs &&
         asleep->sleep.idle_pauses >= (asleep->sleep.has_ever_run ? kPausesAfterRun : kPausesIfNeverRun);
}

}  // namespace

DormantThreads::DormantThreads(pid_t pid) {
  if (clockid_t clock = 0; clock_getcpuclockid(pid, &clock) == 0) clock_ = clock;
}

Duration DormantThreads::read_clock() const {
  timespec time{};
  const bool is_read = clock_ && clock_gettime(*clock_, &time) == 0;
  return is_read ? std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) : Duration::max();
}

// The others run on while they are read. So the clock before that gives too little, and the clock after it too much.
bool DormantThreads::may_have_run(std::map<pid_t, LiveThread>& threads) {
  const Duration before = read_clock();
  Duration others{};
  for (auto& [tid, thread] : threads) {
    if (is_dormant(thread)) continue;
    const std::optional<Schedstat> counters = thread.probe().read_schedstat();
    if (!counters) return true;
    others += counters->run;
  }
  if (before == Duration::max()) return true;
  if (most_time_ && before - others <= *most_time_) return false;
  most_time_ = read_clock() - others;
  return true;
}

void DormantThreads::plan_pause(std::map<pid_t, LiveThread>& threads) {
  ++pauses_;
  const auto count =
      static_cast<size_t>(std::ranges::count_if(threads, [](const auto& entry) { return is_dormant(entry.second); }));
  if (count < count_) wary_until_ = pauses_ + kWaryPauses;
  count_ = count;
  const bool is_worth_it = count >= kLeastDormant && 2 * count >= threads.size() && pauses_ >= wary_until_;
  if (!is_worth_it) most_time_.reset();
  const bool may_pass_over = is_worth_it && !may_have_run(threads);
  for (auto& [tid, thread] : threads)
    thread.set_passed_over(may_pass_over && is_dormant(thread) && (thread.key() + pauses_) % kPausesPerRound != 0);
}

}  // namespace pausestack::sampler
