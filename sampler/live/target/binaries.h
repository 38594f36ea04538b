#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "sampler/model/process_view.h"

namespace pausestack::sampler {

/// Opens the file that is really behind an executable mapping, once for all processes. That cannot wait: the process
/// may be about to exit, and the file to be replaced.
///
/// After an upgrade, or in a container, the mapping's path names some other file. So each candidate is held against
/// the first page in the target's memory, and failing all the file is copied out of that memory.
class LiveBinaries {
 public:
  /// `tid` is any live thread, and `mapping` one of its `mappings`.
  CodeMapping open(pid_t tid, const Program& program, const std::vector<Mapping>& mappings, const Mapping& mapping);

 private:
  /// Without a path if the mapping is of no binary.
  CodeMapping open_binary(pid_t tid, const Program& program, const std::vector<Mapping>& mappings,
                          const Mapping& mapping);

  std::map<std::tuple<uint64_t, uint64_t, std::string>, std::shared_ptr<const unwind::ElfFile>> files_;
  static constexpr size_t kPruneEvery = 64;
  size_t prune_at_ = kPruneEvery;  // Then those that nothing else has are closed.
};

}  // namespace pausestack::sampler
