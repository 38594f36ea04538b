#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "unwind/base/file_descriptor.h"

namespace pausestack::unwind {

/// Opens the paths that come from a target: inside its root and, if we are root, with its user's rights. Only regular
/// files are opened, and on failure errno has the reason.
struct TargetFiles {
  std::shared_ptr<const FileDescriptor> root;  ///< The target's "/"; null for ours.
  uid_t uid = 0;
  gid_t gid = 0;

  [[nodiscard]] FileDescriptor open(const std::string& path) const;
  /// For a path below our own "/", where a target with another root has only the rights that everybody has.
  [[nodiscard]] FileDescriptor open_outside(const std::string& path) const;
  /// Runs `action` with those rights, for a library that opens a file itself.
  void act_outside(const std::function<void()>& action) const;
};

}  // namespace pausestack::unwind
