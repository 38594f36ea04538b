#pragma once

#include <memory>
#include <optional>

#include "sampler/copy/runtime_copy.h"
#include "sampler/model/process_view.h"
#include "sampler/os/stat.h"

namespace pausestack::sampler {

/// What a pause needs of a live process.
class ProcessProbe {
 public:
  virtual ~ProcessProbe() = default;

  [[nodiscard]] virtual const std::shared_ptr<const ProcessView>& view() const = 0;
  [[nodiscard]] virtual size_t thread_count() const = 0;
  /// Our id for the thread that the process knows as `inner_tid`, if it is one of its own.
  virtual std::optional<pid_t> own_thread(pid_t inner_tid) = 0;
  /// The other way round.
  virtual pid_t inner_tid(pid_t tid) { return tid; }
  RuntimeCopier& runtimes() { return runtimes_; }
  /// Whether the program is about to trace this thread itself, and would die if we had it.
  [[nodiscard]] virtual bool is_about_to_trace(pid_t tid) const = 0;
  /// The name and pid of a thread's tracer, unless that is none of the user's concern.
  [[nodiscard]] virtual std::optional<std::string> describe_tracer(pid_t tracer) const = 0;

  enum class ViewCheck {
    kCurrent,
    kOutdated,      ///< The memory map may have changed, but has been read too lately to be read again.
    kOtherProgram,  ///< The process has exec'd, or may have, which leaves it open which program the sample is of.
  };
  /// Brings the view up to date after a thread has been sampled at `pc`. `now` is its stat, unless it has gone since,
  /// and `before` that of its last sample.
  virtual ViewCheck check_view(pid_t tid, const Stat& before, const std::optional<Stat>& now,
                               std::optional<uint64_t> pc) = 0;

 private:
  RuntimeCopier runtimes_;
};

}  // namespace pausestack::sampler
