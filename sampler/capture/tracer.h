#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "sampler/os/clock.h"
#include "sampler/os/system_call.h"
#include "unwind/base/bytes.h"

namespace pausestack::sampler {

/// A thread in a ptrace stop.
struct StoppedThread {
  pid_t tid = 0;
  size_t tag = 0;  ///< The caller's own.
  unwind::Registers registers;
  uint64_t thread_pointer = 0;
  std::optional<SystemCall> call;  ///< The call that it was leaving.
  int64_t result = 0;              ///< What the stop made of that call.
};

/// The only code that calls ptrace or waits on a tracee. It belongs to the thread that made it, in which, as in all
/// others, SIGCHLD must be blocked.
///
/// A thread is seized for one pause and no longer. Staying attached would make signals dearer, lock out debuggers and
/// freeze the target whenever we stall. Nothing is asked of the kernel that outlives us: however we die, every
/// thread runs on, with its signal if it had one.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Whether some thread could not be let go: it never stopped, or it died in our hands. The only cure is for the
  /// tracing thread to exit.
  [[nodiscard]] bool is_spent() const { return is_spent_; }

 private:
  friend class Pause;

  enum class Phase { kRequested, kStopped, kDone };
  struct Tracee {
    StoppedThread thread;
    bool is_leader, had_been_asleep;
    Phase phase;
    int signal;
    TimePoint held_since;
    Duration time_to_stop;

    void ran_until(TimePoint time);
  };

  static void on_tick(int signal);
  void set_tick(Duration period) const;

  timer_t timer_{};
  std::vector<Tracee> tracees_;
  volatile sig_atomic_t is_seizing_ = 0;
  bool is_spent_ = false;
};

/// Threads stopped together. Whatever happens, they are let go when it ends.
class Pause {
 public:
  explicit Pause(Tracer& tracer) : tracer_(tracer) {}
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  struct Request {
    pid_t tid;
    size_t tag;
    bool is_leader;
    bool had_been_asleep;
  };

  /// Asks a thread to stop, and returns 0 or the errno. `is_ours` is called once the id can no longer change hands.
  int request(const Request& request, const std::function<bool()>& is_ours);

  /// Waits until every requested thread has stopped or died, or until `deadline`. Spinning first saves being woken.
  void gather(TimePoint deadline, bool may_spin) { wait_for(0, deadline, may_spin); }

  /// Waits until one more has stopped or died, or until `deadline`.
  void gather_any(TimePoint deadline) { wait_for(waiting_ > 0 ? waiting_ - 1 : 0, deadline, false); }

  /// Calls `read` for each thread that has stopped, and lets it go: at once, or after all are read.
  void release(const std::function<void(const StoppedThread&)>& read, bool together);

  /// Gives up on the threads that have not stopped and for whose tag `is_hopeless` holds.
  void abandon(const std::function<bool(size_t)>& is_hopeless);

  /// Whether any thread is stopped or has been asked to.
  [[nodiscard]] bool is_holding() const { return holding_ > 0; }
  [[nodiscard]] bool has_stopped() const { return holding_ > waiting_; }
  [[nodiscard]] Duration longest_hold() const { return longest_hold_; }
  /// The same with the thread's wake-up. That cannot be seen from here, but takes about as long as its stop did.
  [[nodiscard]] Duration longest_loss() const { return longest_loss_; }
  /// Nothing if no thread was asked to stop.
  [[nodiscard]] std::optional<TimePoint> first_request() const { return first_request_; }
  [[nodiscard]] TimePoint last_release() const { return last_release_; }

  /// xmm0 to xmm15 of a stopped thread.
  static unwind::Buffer vector_registers(pid_t tid);

 private:
  void wait_for(size_t most_waiting, TimePoint deadline, bool may_spin);
  void put_off_tick(TimePoint now);
  void poll(Tracer::Tracee& tracee);
  void detach(Tracer::Tracee& tracee);
  void give_up(Tracer::Tracee& tracee);

  Tracer& tracer_;
  size_t holding_ = 0, waiting_ = 0;
  size_t first_open_ = 0;  // All before it are done.
  std::optional<TimePoint> tick_set_at_;
  Duration longest_hold_{}, longest_loss_{};
  std::optional<TimePoint> first_request_;
  TimePoint last_release_;
};

}  // namespace pausestack::sampler
