#include "sampler/resolve/holder_inference.h"

#include <algorithm>

namespace pausestack::sampler {
namespace {

using unwind::LockFamily;

void add_suspect(pid_t tid, std::vector<pid_t>& suspects) {
  if (suspects.size() < HolderInference::kMostSuspects && std::ranges::count(suspects, tid) == 0)
    suspects.push_back(tid);
}

}  // namespace

const std::vector<unwind::FoundLock>& HolderInference::held_by(ThreadStack& thread) {
  if (thread.held) return *thread.held;
  std::vector<unwind::FoundLock>& held = thread.held.emplace();
  const std::optional<uint64_t> awaited = thread.wait ? std::optional(thread.wait->address) : std::nullopt;
  // A call that takes a lock may also be one that the thread has gone on from, as to a signal handler.
  const auto interrupted = std::ranges::find_if(thread.frames, &unwind::RawFrame::is_signal_frame);
  for (auto frame = thread.frames.end(); frame != thread.frames.begin();) {
    --frame;
    const unwind::FrameLocks locks = code_.find(*frame, frame < interrupted ? awaited : std::nullopt);
    held.insert(held.end(), locks.held.begin(), locks.held.end());
  }
  const auto is_mutex = [](const unwind::FoundLock& lock) { return lock.family <= LockFamily::kMutex; };
  const auto last_mutex = std::find_if(held.rbegin(), held.rend(), is_mutex);
  if (thread.lets_go_of_a_lock && last_mutex != held.rend()) held.erase(std::prev(last_mutex.base()));
  return held;
}

// The frames that are in a function with that role, or have called one, but for those by which the thread itself waits.
const std::vector<size_t>& HolderInference::frames_inside(ThreadStack& thread, report::Role role) {
  const auto [known, is_new] = thread.frames_inside.try_emplace(role);
  if (!is_new) return known->second;
  bool is_waiting_call = thread.wait && thread.wait->takers == role;
  bool has_begun = false;
  for (size_t depth = 0; depth < thread.frames.size(); ++depth) {
    const unwind::RawFrame& frame = thread.frames[depth];
    const bool is_in_taker = has_role(code_.function_name(frame), role);
    const bool is_inside = is_in_taker || has_role(code_.callee_name(frame), role);
    if (is_inside && !is_waiting_call) known->second.push_back(depth);
    has_begun |= is_inside;
    if (has_begun && !is_in_taker && !library_.is_in_library(frame)) is_waiting_call = false;
  }
  return known->second;
}

// pthread_once keeps its argument on its stack, for when the initialiser is cancelled. `depth` is of its
// caller.
bool HolderInference::has_address(const ThreadStack& thread, size_t depth, uint64_t address) const {
  constexpr uint64_t kLargestFrame = 256;
  if (depth == 0) return false;
  const unsigned sp = code_.architecture().stack_pointer;
  const uint64_t bottom = thread.frames[depth - 1].registers.get(sp).value_or(0);
  const uint64_t top = thread.frames[depth].registers.get(sp).value_or(0);
  if (top - bottom > kLargestFrame) return false;
  const unwind::Buffer bytes = memory_.read_buffer(bottom, top - bottom);
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof address) {
    if (unwind::load<uint64_t>(bytes.bytes(), offset) == address) return true;
  }
  return false;
}

void HolderInference::index(std::map<uint64_t, ThreadStack>& threads) {
  threads_ = &threads;
  by_address_.clear();
  without_address_.clear();
  inside_.clear();
  for (auto& [key, thread] : threads) {
    for (const unwind::FoundLock& held : held_by(thread)) {
      if (held.address) by_address_.emplace(*held.address, std::pair(thread.tid, held));
      if (!held.address && held.is_sure) add_suspect(thread.tid, without_address_[held.family]);
    }
  }
}

const std::vector<ThreadStack*>& HolderInference::threads_inside(report::Role role) {
  const auto [known, is_new] = inside_.try_emplace(role);
  if (!is_new) return known->second;
  for (auto& [key, thread] : *threads_) {
    if (known->second.size() < kMostSuspects && !frames_inside(thread, role).empty()) known->second.push_back(&thread);
  }
  return known->second;
}

HolderInference::Suspects HolderInference::find(const LockWait& wait) {
  Suspects suspects;
  // Rust's rwlock has its writers sleep on its second word.
  const bool has_two_words = wait.family == LockFamily::kInline && !wait.takers && !by_address_.contains(wait.address);
  for (auto entry = by_address_.lower_bound(wait.address - (has_two_words ? 4 : 0));
       entry != by_address_.end() && entry->first <= wait.address; ++entry) {
    const auto& [tid, held] = entry->second;
    add_suspect(tid, held.is_sure && held.is_released_here ? suspects.sure : suspects.likely);
  }
  if (!wait.takers) {
    if (wait.family) suspects.possible = without_address_[*wait.family];
    return suspects;
  }
  for (ThreadStack* thread : threads_inside(*wait.takers)) {
    const auto is_at_it = [&](size_t depth) { return has_address(*thread, depth, wait.address); };
    if (wait.kind == report::WaitKind::kOnce && std::ranges::any_of(frames_inside(*thread, *wait.takers), is_at_it))
      add_suspect(thread->tid, suspects.sure);
    add_suspect(thread->tid, suspects.inside);
  }
  return suspects;
}

}  // namespace pausestack::sampler
