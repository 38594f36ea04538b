#pragma once

#include <functional>
#include <map>
#include <memory>

#include "sampler/live/strategies/stop_strategy.h"
#include "sampler/resolve/futex_layouts.h"

namespace pausestack::test {

/// The fake machine is an x86-64, whatever the real one is.
enum FakeCall { kPauseCall = 34, kFutexCall = 202, kEpollWait = 232 };

/// One thread of a FakeKernel. A test moves it by hand, at any moment of a pause.
struct FakeThread {
  enum class Activity { kRunning, kQueued, kSleeping, kUninterruptible, kDead };

  pid_t tid = 0;
  Activity activity = Activity::kRunning;
  uint64_t place = 1;  ///< Its pc. The word at its sp says the same, so a torn copy shows.
  std::optional<int> call;
  std::array<uint64_t, 6> arguments{};
  int64_t result = 0;
  uint64_t runs = 1, switches = 0;
  sampler::Duration run_time{};
  pid_t other_tracer = 0;
  int pending_signal = 0;
  bool is_job_stopped = false;
  bool has_lost_its_id = false;  ///< The id can be seized, but is a stranger's.

  // What the sampler has done to it.
  bool is_seized = false, is_asked_to_stop = false, is_stopped = false, is_abandoned = false;
  int stops = 0, restarts = 0, broken_calls = 0, signals_given = 0;
  sampler::TimePoint stopped_at;
  sampler::Duration longest_stop{};

  /// Each gives it a processor first, unless it is in a stop.
  void run(uint64_t where);
  void sleep(uint64_t where, int number, std::array<uint64_t, 6> with = {}, Activity how = Activity::kSleeping);
  /// It stays in its call, and queues for a processor.
  void wake() { activity = Activity::kQueued; }
  /// A queued or uninterruptible thread goes on, and so comes to a stop that it has been asked for.
  void get_processor();
};

/// A process, /proc, ptrace and a clock, under the real strategies. Nothing happens in it by itself.
class FakeKernel final : private sampler::Tracer, private sampler::ProcessProbe {
 public:
  /// What the sampler asks of the kernel.
  enum class Request { kRunCount, kSyscallFile, kStat, kStack, kSeize, kPoll, kDetach };
  static constexpr uint64_t kMutex = 0x9000;

  explicit FakeKernel(sampler::StopMode mode);
  ~FakeKernel() override;

  FakeThread& add_thread();
  void set_mutex_owner(pid_t tid);

  /// Runs `act` once, just before the first such request about the thread for which `when` holds.
  void before(Request request, const FakeThread& thread, std::function<void()> act, std::function<bool()> when = {});
  /// Called before every request.
  std::function<void(Request, FakeThread&)> on_request;

  sampler::Snapshot take_pause();
  void pass_time(sampler::Duration time) { now_ += time; }
  [[nodiscard]] sampler::Duration time_in_pause() const { return now_ - pause_start_; }
  [[nodiscard]] const sampler::ThreadState& state_of(const FakeThread& thread) const;
  [[nodiscard]] int requests() const { return requests_; }

 private:
  class Probe;
  class View;
  struct Hook {
    Request request;
    pid_t tid;
    std::function<void()> act;
    std::function<bool()> when;
  };

  FakeThread& serve(Request request, pid_t tid);

  int seize(pid_t tid, bool is_leader) override;
  bool interrupt(pid_t tid) override;
  sampler::TraceEvent poll(pid_t tid) override;
  void restart_call(pid_t tid, const sampler::SystemCall& call) override;
  std::optional<uint64_t> last_first_argument(pid_t /*tid*/) override { return std::nullopt; }
  unwind::Buffer vector_registers(pid_t /*tid*/) override { return {}; }
  void detach(pid_t tid, int signal) override;
  void abandon(pid_t tid) override { threads_.at(tid).is_abandoned = true; }
  void end_pause() override;
  sampler::TimePoint now() override { return now_; }
  void sleep(sampler::Duration time) override { now_ += time; }
  void await_event(sampler::Duration time) override { now_ += time; }

  [[nodiscard]] const std::shared_ptr<const sampler::ProcessView>& view() const override { return view_; }
  [[nodiscard]] size_t thread_count() const override { return threads_.size(); }
  std::optional<pid_t> own_thread(pid_t inner_tid) override;
  [[nodiscard]] bool is_about_to_trace(pid_t /*tid*/) const override { return false; }
  [[nodiscard]] std::optional<std::string> describe_tracer(pid_t /*tracer*/) const override { return {}; }
  ViewCheck check_view(pid_t /*tid*/, const sampler::Stat& /*before*/, const std::optional<sampler::Stat>& /*now*/,
                       std::optional<uint64_t> /*pc*/) override {
    return ViewCheck::kCurrent;
  }

  std::unique_ptr<sampler::StopStrategy> strategy_;
  sampler::FutexLayouts layouts_;
  sampler::Notes notes_;
  std::shared_ptr<const sampler::ProcessView> view_;
  std::map<pid_t, FakeThread> threads_;
  std::map<pid_t, sampler::LiveThread> live_threads_;
  std::vector<Hook> hooks_;
  std::array<uint32_t, 10> mutex_{};
  sampler::TimePoint now_, pause_start_;
  int requests_ = 0;
};

/// The thread's pc, once it is checked that its stack is of the same place. Nothing if it has no stack.
std::optional<uint64_t> place_of(const sampler::ThreadSnapshot& thread);

}  // namespace pausestack::test
