#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <unordered_map>

#include "sampler/model/lock_layouts.h"
#include "sampler/runtimes/python/objects.h"

namespace pausestack::sampler::python {

/// The states of a process's interpreters, the main one last.
std::vector<uint64_t> list_interpreters(const Objects& objects, uint64_t runtime);
/// Those of one interpreter's threads.
std::vector<uint64_t> list_threads(const Objects& objects, uint64_t interpreter_state);

/// Finds a thread's `PyThreadState` without going through them all each time.
///
/// A state knows its thread as `pthread_self`, which points at the C library's control block, which has the thread's
/// id.
class ThreadStates {
 public:
  ThreadStates(uint64_t runtime, const LockLayouts& layouts, const unwind::Architecture& architecture)
      : runtime_(runtime), layouts_(layouts), architecture_(architecture) {}

  /// A thread has one for each interpreter that it has entered. `id` is as the target knows it.
  std::vector<uint64_t> find(const Objects& objects, pid_t id);
  /// Where a control block has its thread's id. 0 until a state has been found.
  [[nodiscard]] uint32_t id_offset() const { return id_offset_; }

 private:
  // It tells a state from an earlier one at the same address.
  struct Identity {
    uint64_t interpreter, ident, serial;
    bool is_bound;  // Its thread has taken it over from the one that made it.
    bool operator==(const Identity&) const = default;
  };
  struct Known {
    Identity identity;
    pid_t id;
  };

  static Identity identify(const Objects& objects, uint64_t state);
  /// False if it is known as it is.
  bool update(const Objects& objects, uint64_t state);
  void forget(uint64_t state);
  void take_in_new(const Objects& objects, uint64_t interpreter_state);
  std::vector<uint64_t> known_states(const Objects& objects, pid_t id);

  uint64_t runtime_;
  const LockLayouts& layouts_;
  const unwind::Architecture& architecture_;
  uint32_t id_offset_ = 0;
  std::unordered_map<uint64_t, Known> known_;
  std::set<std::pair<pid_t, uint64_t>> by_id_;  // Those that are not bound yet come under 0.
};

}  // namespace pausestack::sampler::python
