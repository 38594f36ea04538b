#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace pausestack::sampler {

/// A command of the user's, run in a process group of its own with no input, and with signals as a shell leaves them.
/// It belongs to the thread that started it, and is killed if it outlives this.
class Subprocess {
 public:
  /// `command` is a line for the shell, or the path of a program. `arguments` never pass through the shell's parser:
  /// they follow the line's own words, unless it places them itself with "$1" or "$@".
  Subprocess(const std::string& command, const std::vector<std::string>& arguments, bool is_silent);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// As a shell gives it. Nothing while it runs.
  std::optional<int> status();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// What a shell makes of a status from `wait`.
int shell_status(int wait_status);

}  // namespace pausestack::sampler
