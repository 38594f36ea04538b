#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "sampler/capture/snapshot.h"
#include "sampler/record/frame_namer.h"
#include "sampler/record/jit_names.h"
#include "sampler/waits/wait_resolver.h"
#include "unwind/walk/stack_walker.h"

namespace pausestack::sampler {

struct RecorderOptions {
  bool with_arguments = false;
  report::SourceMap source_map;
  bool is_in_a_hurry = false;  ///< Load modules side by side, though that may take the target's processor.
};

/// Walks and names what a pause has copied. The one place where the unwinder's types become the recording's.
class Recorder {
 public:
  Recorder(report::Recording& recording, report::Writer& writer, const RecorderOptions& options);

  /// Adds to the recording's tables all that the pause needs, and returns the pause itself.
  report::PauseChanges record(PauseCapture& capture);

 private:
  struct KnownProgram {
    std::shared_ptr<const Program> program;
    report::Id id = report::kNone;
    size_t threads = 0;
    std::shared_ptr<const unwind::AddressSpace> space;
    std::unique_ptr<unwind::StackWalker> walker;
    std::unordered_map<uint64_t, std::vector<report::Id>> frames;  // In `space`.
    JitNames jit_names;
  };
  struct KnownThread {
    report::Id id;
    const Program* program;
    report::Id sample = report::kNone;
  };

  /// A wait for another process, to be looked up again if it lasts.
  struct LongWait {
    WaitEvidence evidence;
    Waiter waiter;
    Duration since, due;
  };

  KnownProgram& know(const ThreadSnapshot& snapshot);
  KnownThread& know_thread(const ThreadSnapshot& snapshot, KnownProgram& program);
  void forget(uint64_t key, report::PauseChanges& changes);
  void load_new_modules(const PauseCapture& capture);
  void add_stack(ThreadSnapshot& snapshot, KnownProgram& program, report::Sample& sample);
  std::span<const report::Id> frames_of(const unwind::RawFrame& raw, KnownProgram& program);
  report::Id read_arguments(const ThreadSnapshot& snapshot, const unwind::RawStack& stack, KnownProgram& program);
  report::Id add_wait(const ThreadSnapshot& snapshot, report::Id stack);
  void watch_wait(const ThreadSnapshot& snapshot, Duration time);
  void renew_owners(report::PauseChanges& changes);

  report::Recording& recording_;
  report::Writer& writer_;
  bool with_arguments_;
  bool is_in_a_hurry_;
  unwind::Symbolizer symbolizer_;
  FrameNamer namer_;
  WaitResolver resolver_;
  std::map<const Program*, KnownProgram> programs_;
  std::unordered_map<uint64_t, KnownThread> threads_;
  std::map<uint64_t, LongWait> long_waits_;  // By thread, like `threads_`.
  report::Id generated_frame_ = report::kNone;
  std::vector<uint64_t> gone_;
};

}  // namespace pausestack::sampler
