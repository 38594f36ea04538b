#pragma once

#include <optional>
#include <vector>

#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// The descriptors that a poll, select or epoll waits on.
struct PolledSet {
  std::vector<Descriptor> first;  ///< A few.
  size_t count = 0;
  bool operator==(const PolledSet&) const = default;
};

/// A lock on a file, as a call asks for it.
struct LockRequest {
  FileLock::Family family = FileLock::Family::kFlock;
  bool exclusive = true;
  int origin = 0;  ///< SEEK_SET, SEEK_CUR or SEEK_END.
  int64_t start = 0, length = 0;

  /// Nothing if its range depends on a position that is unknown.
  [[nodiscard]] std::optional<FileLock> locate(std::optional<FilePosition> position) const;
};

/// A wait as far as the call alone shows it, and what is left to ask the host.
struct BlockedCall {
  report::Wait wait;
  std::optional<Descriptor> descriptor;  ///< Only if it is known what it leads to.
  std::optional<Descriptor> source;      ///< Where it takes data from, to move it to `descriptor`.
  std::string destination;               ///< The unix address that it connects to.
  std::string path;                      ///< Of the file that it is on.
  std::optional<int> epoll;
  PolledSet polled;
  std::optional<LockRequest> lock_request;
  std::optional<ChildSet> children;
};

/// By what a descriptor leads to.
report::WaitKind kind_by_link(std::string_view link);

/// kTerminal or kInput, if a descriptor that is read from is one of those.
report::FarEnd input_kind(const Descriptor& descriptor);

/// For any call but futex. `evidence.call` must be set.
BlockedCall read_blocked_call(const WaitEvidence& evidence, const unwind::Architecture& architecture);

}  // namespace pausestack::sampler
