#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

namespace pausestack::sampler {

/// What the user should know about the sampling. Each thing is said once, and only so many are.
class Notes {
 public:
  void add(std::string text) {
    if (said_.size() == kMostNotes) return;
    if (said_.insert(text).second) fresh_.push_back(std::move(text));
  }

  /// Those since the last call.
  std::vector<std::string> take() { return std::exchange(fresh_, {}); }

 private:
  static constexpr size_t kMostNotes = 20;

  std::set<std::string> said_;
  std::vector<std::string> fresh_;
};

}  // namespace pausestack::sampler
