#include "sampler/capture/lock_owners.h"

#include <algorithm>

#include "sampler/os/process_memory.h"

namespace pausestack::sampler {
namespace {

// Our id for the thread that is `inner_tid` in the pid namespace of `neighbour`.
std::optional<pid_t> find_thread(pid_t inner_tid, pid_t neighbour, bool has_inner_ids) {
  if (!has_inner_ids) return is_dead(read_stat(inner_tid)) ? std::nullopt : std::optional(inner_tid);
  const std::string space = read_link(proc_path(neighbour, "ns/pid"));
  for (const pid_t pid : list_numbers(open_directory("/proc"))) {
    if (read_link(proc_path(pid, "ns/pid")) != space) continue;
    for (const pid_t tid : list_numbers(open_directory(proc_path(pid, "task")))) {
      if (read_status(tid).value_or(Status()).inner_tid == inner_tid) return find_thread(tid, neighbour, false);
    }
  }
  return std::nullopt;
}

// An id may have been reused, or be from yet another namespace. A true owner has the lock's memory mapped.
bool shares_memory(pid_t tid, const Mapping& mapping) {
  const std::optional<std::string> maps = read_file(proc_path(tid, "maps"));
  return maps &&
         std::ranges::any_of(parse_maps(*maps), [&](const Mapping& other) { return other.is_same_file(mapping); });
}

WaitEvidence look_up_owner(const FutexWait& futex, WatchedProcess& process, pid_t waiter) {
  WaitEvidence evidence{.wait = {.kind = futex.kind, .call = "futex", .timed = futex.timed}, .address = futex.address};
  report::Wait& wait = evidence.wait;
  if (futex.owner == 0) return evidence;
  if (const std::optional<pid_t> tid = process.own_thread(futex.owner)) {
    wait.owners.push_back({process.pid(), *tid});
    return evidence;
  }
  const bool has_inner_ids = process.image()->program()->has_inner_ids;
  const Mapping* mapping = mapping_from(process.image()->mappings(), futex.address);
  if (const std::optional<pid_t> tid = find_thread(futex.owner, waiter, has_inner_ids)) {
    // Else it is a private lock that a fork copied while it was held.
    if (futex.is_shared && mapping != nullptr && shares_memory(*tid, *mapping)) {
      const pid_t pid = read_status(*tid).value_or(Status()).pid;
      wait.owners.push_back({pid, *tid, command_line(pid)});
    }
    return evidence;
  }
  // The owner may simply have unlocked and then ended.
  FutexWait now = futex;
  now.read_owner(ThreadMemory(waiter));
  wait.owner_exited = now.owner == futex.owner && futex.kind != report::WaitKind::kJoin;
  if (wait.owner_exited && !has_inner_ids && !futex.is_shared) wait.owners.push_back({process.pid(), futex.owner});
  return evidence;
}

}  // namespace

const WaitEvidence& LockOwners::describe(const FutexWait& futex, WatchedProcess& process, pid_t waiter) {
  const auto [entry, is_new] = known_.try_emplace({process.pid(), futex});
  if (is_new) entry->second = look_up_owner(futex, process, waiter);
  return entry->second;
}

}  // namespace pausestack::sampler
