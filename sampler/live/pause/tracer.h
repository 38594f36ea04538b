#pragma once

#include <sys/types.h>

#include <optional>

#include "sampler/model/clock.h"
#include "sampler/model/system_call.h"

namespace pausestack::sampler {

/// What a ptrace stop shows of a thread.
struct StoppedThread {
  unwind::SavedRegisters registers;
  std::optional<CallExit> call;
};

struct TraceEvent {
  enum class Kind {
    kNone,
    kStopped,
    kJobControlStop,  ///< It was stopped already, as by Ctrl-Z.
    kLost,            ///< It has died, or has exec'd and so changed its id.
  };
  Kind kind = Kind::kNone;
  int signal = 0;  ///< One that it was about to take, and has to be given when it is let go.
  StoppedThread thread;
};

/// The kernel's part in stopping threads, and its clock.
class Tracer {
 public:
  virtual ~Tracer() = default;

  /// 0 or the errno.
  virtual int seize(pid_t tid, bool is_leader) = 0;
  /// Asks a seized thread to stop. False if it is gone.
  virtual bool interrupt(pid_t tid) = 0;
  virtual TraceEvent poll(pid_t tid) = 0;
  /// Has a stopped thread make its interrupted call again, unless a signal handler runs first.
  virtual void restart_call(pid_t tid, const SystemCall& call) = 0;
  /// That of the last call that a stopped thread has made, for where its result has taken that register.
  virtual std::optional<uint64_t> last_first_argument(pid_t tid) = 0;
  virtual unwind::Buffer vector_registers(pid_t tid) = 0;
  virtual void detach(pid_t tid, int signal) = 0;
  /// For a seized thread that is not stopped, and so cannot be detached.
  virtual void abandon(pid_t tid) = 0;
  /// Once every seized thread has been detached or abandoned.
  virtual void end_pause() = 0;

  virtual TimePoint now() = 0;
  virtual void sleep(Duration time) = 0;
  /// Sleeps, but only until any seized thread stops or dies.
  virtual void await_event(Duration time) = 0;
};

}  // namespace pausestack::sampler
