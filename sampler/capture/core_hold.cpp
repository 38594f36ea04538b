#include "sampler/capture/core_hold.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "sampler/capture/priority.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostHolders = 32;
// For a holder to wake, set its timer and let the target run again. One that wakes too late holds the target where its
// own wake-up found it: rightly at the end of a long call, but at that of a short one too often.
constexpr Duration kLead = 130us;
constexpr Duration kJitter = 40us;  // So that the target's phase at that first wake-up is forgotten.
constexpr Duration kPatience = 100us;
constexpr Duration kLongestHold = 200us;

}  // namespace

class CoreHold::Holder {
 public:
  enum class State { kIdle, kAsked, kHolding, kQuit };

  explicit Holder(int cpu) : thread_([this, cpu] { run(cpu); }) {}
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() { set(State::kQuit); }

  void ask(TimePoint at) {
    at_ = at;
    set(State::kAsked);
  }
  void dismiss() { state_ = State::kIdle; }
  [[nodiscard]] bool is_holding() const { return state_ == State::kHolding; }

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
      const timespec until = to_timespec(at.time_since_epoch());
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
      State expected = State::kAsked;
      if (!state_.compare_exchange_strong(expected, State::kHolding)) continue;
      while (is_holding() && Clock::now() < at + kLongestHold) {
      }
      expected = State::kHolding;
      state_.compare_exchange_strong(expected, State::kIdle);
    }
  }

  std::atomic<State> state_ = State::kIdle;
  std::atomic<TimePoint> at_;
  std::jthread thread_;
};

CoreHold::CoreHold() : random_(std::random_device()()) {}
CoreHold::~CoreHold() = default;

bool CoreHold::take(const Cores& cores) {
  std::vector<Holder*> asked;
  std::vector<Holder*> awaited;
  for (const auto& [cpu, is_busy] : cores) {
    if (cpu == sched_getcpu() || cpu < 0 || cpu >= CPU_SETSIZE || asked.size() == kMostHolders) continue;
    std::unique_ptr<Holder>& holder = holders_[cpu];
    if (!holder) holder = std::make_unique<Holder>(cpu);
    asked.push_back(holder.get());
    if (is_busy) awaited.push_back(holder.get());
  }
  if (asked.empty()) return true;
  const TimePoint at = Clock::now() + kLead + Duration(random_() % kJitter.count());
  for (Holder* holder : asked) holder->ask(at);
  while (Clock::now() < at || !std::ranges::all_of(awaited, &Holder::is_holding)) {
    if (Clock::now() > at + kPatience) return false;
  }
  return true;
}

void CoreHold::give_back() {
  for (const auto& [cpu, holder] : holders_) holder->dismiss();
}

}  // namespace pausestack::sampler
