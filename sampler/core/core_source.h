#pragma once

#include <map>
#include <memory>
#include <string>

#include "sampler/copy/runtime_copy.h"
#include "sampler/core/core_view.h"
#include "sampler/model/lock_layouts.h"
#include "sampler/model/sample_source.h"

namespace pausestack::sampler {

/// Gives one snapshot: that of a core file.
class CoreSource final : public SampleSource {
 public:
  /// Opens the file and finds its binaries. Throws std::runtime_error, with the cause and the cure, if it shows no
  /// thread.
  CoreSource(const std::string& path, const BinarySearch& search, const LockLayouts& layouts,
             const RuntimeOptions& runtimes = {});

  SourceSummary run(SnapshotSink& sink) override;
  HostView& host() override { return unknown_host_; }

  /// For the recording's header.
  [[nodiscard]] report::Run describe_run() const;

 private:
  /// False if the ids in locks are not those of the notes.
  bool match_owner_ids();
  [[nodiscard]] LockOwner place_owner(pid_t id) const;
  [[nodiscard]] ThreadSnapshot take_thread(CoreThread& thread, bool copies_stack);
  [[nodiscard]] std::string describe_truncation() const;

  const LockLayouts& layouts_;
  std::shared_ptr<const CoreFile> core_;
  int64_t written_at_ = 0;
  CoreNotes notes_;
  std::shared_ptr<CoreMemory> memory_;
  std::shared_ptr<const CoreView> view_;
  std::map<pid_t, pid_t> tids_;  // By the ids that the threads write into locks.
  bool has_all_possible_owners_ = false;
  RuntimeCopier runtimes_;
  HostView unknown_host_;
};

}  // namespace pausestack::sampler
