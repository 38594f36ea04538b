#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

namespace pausestack::sampler {

/// Shares out the bytes of stack that one pause may copy. Two thirds go to whichever threads come first. After that
/// each gets an equal part of the last third, so only deep stacks are cut.
class CopyBudget {
 public:
  CopyBudget(size_t bytes, size_t threads)
      : bytes_(bytes), left_(bytes / 3 * 2), each_(std::max(kLeastCopy, bytes / 3 / std::max<size_t>(threads, 1))) {}

  [[nodiscard]] size_t allowance() const { return std::max(left_, each_); }
  void spend(size_t bytes, bool is_whole) {
    left_ -= std::min(left_, bytes);
    has_cut_ |= !is_whole;
  }

  [[nodiscard]] bool has_cut() const { return has_cut_; }
  [[nodiscard]] std::string explain() const {
    return "The deepest stacks were cut, as a pause copies at most " + std::to_string(bytes_ >> 20U) +
           " MiB. --max-memory raises that.";
  }

 private:
  static constexpr size_t kLeastCopy = 4096;

  size_t bytes_, left_, each_;
  bool has_cut_ = false;
};

}  // namespace pausestack::sampler
