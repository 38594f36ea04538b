#pragma once

#include <unordered_map>

#include "sampler/model/call_arguments.h"
#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// Tells which system call a running thread of one program is in, on what, and how it has ended.
///
/// A descriptor is looked up a little after the sample, when it may be another file's. So only what most samples agree
/// on is worth reporting.
class RunningCalls {
 public:
  explicit RunningCalls(HostView& host) : host_(&host) {}

  /// The function that has asked for the call, if the thread is in one.
  struct Wrapper {
    std::string_view name;
    bool is_innermost;  ///< Else a helper makes the call for it.
  };

  /// `stack` is the recording's id for the thread's stack. `pause` counts up.
  void describe(const ThreadSnapshot& thread, report::Id stack, const Wrapper& wrapper, uint64_t pause,
                report::Operation& operation);

  /// For a recording that has been emptied.
  void forget_stacks() {
    sites_.clear();
    paths_.clear();
  }

 private:
  struct Site {
    bool follows_call = false;
    std::string_view name;  // Empty until it is known.
  };

  // What was found, after the samples of one stack, where the call's path had been.
  struct LatePath {
    std::string text;
    uint64_t first_pause = 0, readings = 0;
    bool has_changed = false;
  };

  std::string path_at(const ThreadSnapshot& thread, MemoryRange range, report::Id stack, uint64_t pause);
  std::optional<CallExit> find_call(const ThreadSnapshot& thread, report::Id stack, const Wrapper& wrapper);
  [[nodiscard]] std::string_view name_in_kernel(std::span<const uint64_t> kernel_stack) const;
  [[nodiscard]] std::string descriptor_text(const ThreadSnapshot& thread, const SystemCall& call) const;

  HostView* host_;
  std::unordered_map<report::Id, LatePath> paths_;
  std::unordered_map<report::Id, Site> sites_;  // By stack, as one routine may make any call.
};

}  // namespace pausestack::sampler
