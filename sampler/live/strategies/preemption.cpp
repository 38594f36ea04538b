#include "sampler/live/strategies/preemption.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "sampler/os/priority.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostHelpers = 32;
// For a helper to wake, set its timer and let the target run again. One that wakes too late preempts the target where
// its own wake-up found it: rightly at the end of a long call, but at that of a short one too often.
constexpr Duration kLead = 130us;
constexpr Duration kJitter = 40us;  // So that the target's phase at that first wake-up is forgotten.
// That wake-up also holds work up and ends a short sleep early, which puts a loop of under a millisecond in step.
constexpr Duration kLongJitter = 500us;
constexpr Duration kPatience = 100us;
constexpr Duration kLongestPreemption = 200us;

}  // namespace

class Preemption::Helper {
 public:
  enum class State { kIdle, kAsked, kOnCore, kQuit };

  explicit Helper(int cpu) : thread_([this, cpu] { run(cpu); }) {}
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() { set(State::kQuit); }

  void ask(TimePoint at, TimePoint until) {
    at_ = at;
    until_ = until;
    set(State::kAsked);
  }
  void dismiss() { state_ = State::kIdle; }
  [[nodiscard]] bool is_on_core() const { return state_ == State::kOnCore; }

 private:
  void set(State state) {
    state_ = state;
    state_.notify_one();
  }

  void run(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    raise_priority(1);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) return;
    for (state_.wait(State::kIdle); state_ != State::kQuit; state_.wait(State::kIdle)) {
      const TimePoint at = at_;
      const TimePoint end = until_;
      const timespec until = to_timespec(at.time_since_epoch());
      if (Clock::now() < at) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
      State expected = State::kAsked;
      if (!state_.compare_exchange_strong(expected, State::kOnCore)) continue;
      while (is_on_core() && Clock::now() < end) {
      }
      expected = State::kOnCore;
      state_.compare_exchange_strong(expected, State::kIdle);
    }
  }

  std::atomic<State> state_ = State::kIdle;
  std::atomic<TimePoint> at_, until_;
  std::jthread thread_;
};

Preemption::Preemption() : random_(std::random_device()()) {}
Preemption::~Preemption() = default;

bool Preemption::take(const Cores& cores, When when, Duration extra_time) {
  std::vector<Helper*> asked;
  std::vector<Helper*> awaited;
  for (const auto& [cpu, is_busy] : cores) {
    if (cpu == sched_getcpu() || cpu < 0 || cpu >= CPU_SETSIZE || asked.size() == kMostHelpers) continue;
    std::unique_ptr<Helper>& helper = helpers_[cpu];
    if (!helper) helper = std::make_unique<Helper>(cpu);
    asked.push_back(helper.get());
    if (is_busy || when == When::kOutOfStep) awaited.push_back(helper.get());
  }
  if (asked.empty()) return true;
  const Duration jitter = when == When::kOutOfStep ? kLongJitter : kJitter;
  const TimePoint at =
      Clock::now() + (when == When::kAtOnce ? Duration() : kLead + Duration(random_() % jitter.count()));
  for (Helper* helper : asked) helper->ask(at, at + kLongestPreemption + extra_time);
  // A long hold is for a copy, which a late start does not spoil.
  const TimePoint deadline = at + kPatience + extra_time / 2;
  std::this_thread::sleep_until(at - kLead);
  while (Clock::now() < at || !std::ranges::all_of(awaited, &Helper::is_on_core)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

void Preemption::give_back() {
  for (const auto& [cpu, helper] : helpers_) helper->dismiss();
}

}  // namespace pausestack::sampler
