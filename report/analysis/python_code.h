#pragma once

#include <set>
#include <vector>

#include "report/knowledge/known_paths.h"
#include "report/recording/recording.h"

namespace pausestack::report {

/// Tells the user's code from the libraries' and the interpreter's, in a recording that has Python frames.
class PythonCode {
 public:
  /// Takes in the frames and stacks that the recording has gained. True if that changes what was said of earlier ones.
  bool update(const Recording& recording);

  [[nodiscard]] bool has_frames() const { return has_frames_; }
  /// Whether a native frame is the interpreter's own.
  [[nodiscard]] bool is_interpreter(const Recording& recording, const Frame& frame) const;
  /// Whether a Python frame is a library's, or a native one is in a module that is installed beside the interpreter.
  [[nodiscard]] bool is_library(const Recording& recording, const Frame& frame) const;

 private:
  Id frames_seen_ = 0, stacks_seen_ = 0;
  bool has_frames_ = false;
  // A program that is itself installed, or is part of the standard library, has no other code to be shown by.
  PythonOrigin most_own_ = PythonOrigin::kStandardLibrary;
  std::set<Id> hosts_;  // The modules that run Python frames.
  std::set<std::string> library_folders_;
};

}  // namespace pausestack::report
