#pragma once

#include <csignal>
#include <vector>

#include "sampler/live/pause/tracer.h"

namespace pausestack::sampler {

/// The only code that calls ptrace or waits on a tracee. It belongs to the thread that made it, in which, as in all
/// others, SIGCHLD must be blocked.
///
/// A thread is seized for one pause and no longer. Staying attached would make signals dearer, lock out debuggers and
/// freeze the target whenever we stall. Nothing is asked of the kernel that outlives us: however we die, every
/// thread runs on, with its signal if it had one.
class PtraceTracer final : public Tracer {
 public:
  PtraceTracer();
  PtraceTracer(const PtraceTracer&) = delete;
  PtraceTracer& operator=(const PtraceTracer&) = delete;
  ~PtraceTracer() override;

  /// Whether some thread could not be let go: it never stopped, or it died in our hands. The only cure is for the
  /// tracing thread to exit.
  [[nodiscard]] bool must_exit() const { return must_exit_; }

  int seize(pid_t tid, bool is_leader) override;
  bool interrupt(pid_t tid) override;
  TraceEvent poll(pid_t tid) override;
  void restart_call(pid_t tid, const SystemCall& call) override;
  std::optional<uint64_t> last_first_argument(pid_t tid) override;
  unwind::Buffer vector_registers(pid_t tid) override;
  void detach(pid_t tid, int signal) override;
  void abandon(pid_t /*tid*/) override { must_exit_ = true; }
  void end_pause() override;

  TimePoint now() override { return Clock::now(); }
  void sleep(Duration time) override;
  void await_event(Duration time) override;

 private:
  static void on_tick(int signal);
  void set_tick(Duration period) const;
  void put_off_tick();

  timer_t timer_{};
  std::optional<TimePoint> tick_set_at_;
  std::vector<pid_t> seized_siblings_;  // Of this pause. A leader is left for its parent to reap.
  volatile sig_atomic_t is_seizing_ = 0;
  bool must_exit_ = false;
};

}  // namespace pausestack::sampler
