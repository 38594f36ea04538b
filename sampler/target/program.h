#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "sampler/os/clock.h"
#include "sampler/target/module_loader.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

/// One program running in one process, until it execs or exits.
struct Program {
  pid_t pid = 0;
  pid_t inner_pid = 0;         ///< In its own pid namespace.
  bool has_inner_ids = false;  ///< Its ids are not ours.
  std::string name, command;
  int64_t started = 0;  ///< When the process did, in Unix seconds, rounded well down.
  uid_t uid = 0;
  gid_t gid = 0;
  std::shared_ptr<const FileDescriptor> root;  ///< Null if it is the same as ours.
  std::shared_ptr<const unwind::Memory> memory;
  std::shared_ptr<unwind::Module> executable;
  /// The most stack that a walk has needed; 0 before the first. The recorder's word to the capturer.
  mutable std::atomic<uint64_t> deepest_stack = 0;

  [[nodiscard]] bool is_go() const { return executable && executable->is_go(); }
};

/// A program and its memory map as last read.
class ProgramImage {
 public:
  /// `tid` is any live thread: once the main thread has exited, its files in /proc are empty. The caller has to check
  /// afterwards that it has neither ended nor exec'd.
  ProgramImage(pid_t pid, pid_t tid, uint64_t stack_start, ModuleLoader& loader);

  /// False, with the old map kept, if the new one cannot be read. `is_ours` tells, once it is read, whether `tid` still
  /// runs this program.
  bool refresh(pid_t tid, const std::function<bool()>& is_ours);
  [[nodiscard]] bool may_refresh() const { return ration_.allows(); }

  [[nodiscard]] bool may_check_for_leaks() const { return may_check_for_leaks_; }
  [[nodiscard]] const std::shared_ptr<Program>& program() const { return program_; }
  /// Where the main stack began. Above it lie only the arguments and the environment.
  [[nodiscard]] uint64_t stack_start() const { return stack_start_; }
  [[nodiscard]] const std::shared_ptr<const unwind::AddressSpace>& space() const { return space_; }
  [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }
  [[nodiscard]] const unwind::Architecture& architecture() const { return space_->architecture(); }

 private:
  ModuleLoader& loader_;
  uint64_t stack_start_;
  std::shared_ptr<Program> program_;
  std::vector<Mapping> mappings_;
  std::vector<Mapping> code_;
  std::shared_ptr<const unwind::AddressSpace> space_;
  Ration ration_;
  bool may_check_for_leaks_ = false;
};

}  // namespace pausestack::sampler
