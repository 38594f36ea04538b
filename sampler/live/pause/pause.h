#pragma once

#include <deque>
#include <set>
#include <span>

#include "sampler/live/pause/capture.h"
#include "sampler/live/pause/notes.h"

namespace pausestack::sampler {

struct CaptureOptions {
  bool use_libunwind = false;
  bool with_arguments = false;
  bool native_only = false;
  size_t bytes_per_pause = 128 << 20;
};

/// One pause: the threads that it covers, and what has been taken from them so far. A stop mode's strategy fills it.
class Pause {
 public:
  struct Context {
    Tracer& tracer;
    const LockLayouts& layouts;
    Notes& notes;
    CaptureOptions options;
  };

  /// Without `checks_idle`, threads that have been idle are taken to be so still; the next full pause tells.
  Pause(const Context& context, std::span<const Member> members, bool checks_idle)
      : context_(context),
        members_(members),
        checks_idle_(checks_idle),
        budget_(context.options.bytes_per_pause, members.size()) {}

  [[nodiscard]] Tracer& tracer() const { return context_.tracer; }
  [[nodiscard]] Notes& notes() const { return context_.notes; }
  [[nodiscard]] const LockLayouts& layouts() const { return context_.layouts; }
  [[nodiscard]] CopyBudget& budget() { return budget_; }
  [[nodiscard]] std::span<const Member> members() const { return members_; }
  [[nodiscard]] std::deque<Capture>& captures() { return captures_; }

  /// For a thread that has been idle: kKeepSample or kInspect. It takes one read at most, which is all that such a
  /// thread costs.
  ThreadAction check_idle(LiveThread& thread) const;
  /// The reference lasts as long as the pause.
  Capture& add(const Member& member) { return captures_.emplace_back(member); }
  ThreadAction inspect(Capture& capture);

  /// Copies a thread that is in a stop.
  void copy_stopped(Capture& capture);
  /// Reads who has each lock that is waited for. While the running threads are stopped, an owner and its stack belong
  /// to the same instant. Only the first call does anything.
  void read_lock_owners();

 private:
  Context context_;
  std::span<const Member> members_;
  bool checks_idle_;
  CopyBudget budget_;
  std::deque<Capture> captures_;
  bool has_lock_owners_ = false;
};

/// Threads that have moved lately. They are sampled after the idle ones, so that those likely to be running come last
/// and together.
struct ActiveThreads {
  std::vector<Member> sleeping, running;

  /// False for a thread that has been idle, or is new.
  bool add(const Member& member);
};

}  // namespace pausestack::sampler
