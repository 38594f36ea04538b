#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "unwind/base/file_descriptor.h"

namespace pausestack::test {

using Arguments = std::vector<std::string>;

/// A directory that any user may write, new for each test. Children run in it.
const std::filesystem::path& scratch();
std::string read_text(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, const std::string& text);

/// Polls until `condition` holds, and gives up after a time that only a bug reaches.
bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds patience = std::chrono::seconds(30));

struct Setup {
  bool unprivileged = false;  ///< As nobody, if we are root.
  Arguments environment;      ///< NAME=VALUE, beside ours.
  std::string input;          ///< Standard input; at its end when empty.
  std::function<void()> before_exec;
};

/// For a child in which one system call fails with EPERM, as under a container's seccomp profile.
Setup refusing(uint32_t system_call);

struct Result {
  int status = -1;  ///< As a shell gives it.
  std::string out, err;
};

/// A process in a group of its own, which is killed and reaped when this ends.
class Child {
 public:
  explicit Child(Arguments command, const Setup& setup = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string id() const { return std::to_string(pid_); }
  /// What it has printed so far.
  [[nodiscard]] std::string out() const;
  void signal(int number) const;
  /// Throws if it never prints `text`.
  void wait_for_output(const std::string& text) const;
  /// Throws if it never ends.
  Result wait();

 private:
  unwind::FileDescriptor out_, err_;
  pid_t pid_ = 0;
  bool is_reaped_ = false;
};

Result run(const Arguments& command, const Setup& setup = {});
/// Runs a line of bash in the scratch directory, throws if it fails, and returns its output.
std::string shell(const std::string& line);

/// The first letter of each thread's state.
std::string thread_states(pid_t pid);
/// Throws unless every thread comes to rest, and stays so for a moment.
void wait_until_asleep(pid_t pid);

}  // namespace pausestack::test
