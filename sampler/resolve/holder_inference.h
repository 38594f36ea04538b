#pragma once

#include <map>
#include <span>

#include "sampler/resolve/library_locks.h"

namespace pausestack::sampler {

/// A wait for a lock, or for what may be one.
struct LockWait {
  report::WaitKind kind;
  uint64_t address;
  std::optional<unwind::LockFamily> family;  ///< How the waiter's code takes it.
  std::optional<report::Role> takers;        ///< It is held only inside such functions.

  auto operator<=>(const LockWait&) const = default;
};

/// One thread's latest stack, and what has been worked out from it.
struct ThreadStack {
  pid_t tid = 0;
  std::vector<unwind::RawFrame> frames;
  bool is_whole = false;
  std::optional<LockWait> wait;
  bool lets_go_of_a_lock = false;  ///< It may be on a condition variable, whose mutex is free meanwhile.

  std::optional<std::vector<unwind::FoundLock>> held;
  std::map<report::Role, std::vector<size_t>> frames_inside;
};

/// Works out who holds a lock that records no owner: the thread whose code is between taking and releasing it.
class HolderInference {
 public:
  /// All three must outlive it.
  HolderInference(const unwind::Memory& memory, unwind::LockFinder& code, const LibraryLocks& library)
      : memory_(memory), code_(code), library_(library) {}

  /// The threads that may hold a lock.
  struct Suspects {
    std::vector<pid_t> sure;      ///< They have taken the lock at that very address.
    std::vector<pid_t> inside;    ///< They are in one of the functions that take it.
    std::vector<pid_t> likely;    ///< They have taken it on some paths, or may have had a callee release it.
    std::vector<pid_t> possible;  ///< They have taken a lock of its family, whose address is unknown.
  };
  /// Has to come before `find`, whenever a thread has changed. `threads` must outlive those calls.
  void index(std::map<uint64_t, ThreadStack>& threads);
  /// No list is longer than kMostSuspects.
  Suspects find(const LockWait& wait);
  static constexpr size_t kMostSuspects = 64;

  const std::vector<unwind::FoundLock>& held_by(ThreadStack& thread);

 private:
  const std::vector<ThreadStack*>& threads_inside(report::Role role);
  const std::vector<size_t>& frames_inside(ThreadStack& thread, report::Role role);
  [[nodiscard]] bool has_address(const ThreadStack& thread, size_t depth, uint64_t address) const;

  const unwind::Memory& memory_;
  unwind::LockFinder& code_;
  const LibraryLocks& library_;
  std::map<uint64_t, ThreadStack>* threads_ = nullptr;
  std::multimap<uint64_t, std::pair<pid_t, unwind::FoundLock>> by_address_;
  std::map<unwind::LockFamily, std::vector<pid_t>> without_address_;
  std::map<report::Role, std::vector<ThreadStack*>> inside_;
};

}  // namespace pausestack::sampler
