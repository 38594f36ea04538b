#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "sampler/os/maps.h"
#include "sampler/os/proc_file.h"
#include "unwind/address_space.h"

namespace pausestack::sampler {

/// Opens the file that is really behind an executable mapping, once for all processes.
///
/// After an upgrade, or in a container, the mapping's path names some other file. So each candidate is held against
/// the first page in the target's memory, and failing all the module is copied out of that memory.
class ModuleLoader {
 public:
  explicit ModuleLoader(unwind::DebugSearch search) : search_(std::move(search)) {}

  struct Owner {
    pid_t tid;  ///< Any live thread.
    const std::vector<Mapping>& mappings;
    std::shared_ptr<const FileDescriptor> root;
  };

  /// `mapping` is one of `owner.mappings`.
  unwind::CodeRegion load(const Owner& owner, const Mapping& mapping);

 private:
  unwind::DebugSearch search_;
  std::map<std::tuple<uint64_t, uint64_t, std::string>, std::shared_ptr<unwind::Module>> modules_;
};

}  // namespace pausestack::sampler
