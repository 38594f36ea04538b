#pragma once

#include <string>

#include "unwind/base/file_descriptor.h"

namespace pausestack::sampler {

using unwind::FileDescriptor;

/// Raises the limit on open files as far as allowed, and sets the budget from it. Call it before starting threads.
void raise_file_limit();

/// "the limit of 32 open files is too low. Raise it with `ulimit -n`".
std::string descriptor_shortage();

/// A descriptor that stays open for long. These share a budget that leaves room for those that are open for a moment,
/// so that no read fails for want of one, which would make a thread seem gone.
class KeptDescriptor {
 public:
  enum class Need {
    kEssential,
    kForSpeed,  ///< It gets only what leaves plenty for the essential ones.
  };

  KeptDescriptor() = default;
  /// Empty, with errno set to EMFILE, if the budget does not allow it. `fd` is then left as it is.
  static KeptDescriptor keep(FileDescriptor&& fd, Need need = Need::kEssential);

  [[nodiscard]] int get() const { return fd_.get(); }
  explicit operator bool() const { return static_cast<bool>(fd_); }

  KeptDescriptor(KeptDescriptor&& other) noexcept = default;
  KeptDescriptor& operator=(KeptDescriptor&& other) noexcept = default;
  ~KeptDescriptor();

 private:
  FileDescriptor fd_;
};

/// Room in that budget for descriptors that others own.
class DescriptorClaim {
 public:
  /// Empty if there is no room.
  explicit DescriptorClaim(int count);
  DescriptorClaim(const DescriptorClaim&) = delete;
  DescriptorClaim& operator=(const DescriptorClaim&) = delete;
  ~DescriptorClaim();

  explicit operator bool() const { return count_ > 0; }

 private:
  int count_;
};

}  // namespace pausestack::sampler
