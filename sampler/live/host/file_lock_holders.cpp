#include "sampler/live/host/file_lock_holders.h"

#include <algorithm>
#include <set>

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/stat.h"

namespace pausestack::sampler {
namespace {

// A process's own record locks never stand in its way.
bool is_in_the_way(const FileLock& held, const FileLock& wanted, pid_t waiting_pid) {
  const bool is_own =
      held.family == FileLock::Family::kPosix && wanted.family == held.family && held.pid == waiting_pid;
  return held.is_held && held.conflicts_with(wanted) && !is_own;
}

std::vector<FileLock> locks_in(std::string_view fdinfo) {
  std::vector<FileLock> locks;
  for_each_line(fdinfo, [&](std::string_view line) {
    if (const std::optional<FileLock> lock = parse_lock(value_of(line, "lock"))) locks.push_back(*lock);
  });
  return locks;
}

// /proc/locks also shows holders that we may not inspect, but reading it holds up all locking for a moment, and it
// names the process that took a flock even if that has passed the file on and exited.
std::set<pid_t> holders_in_proc_locks(const FileLock& wanted, pid_t waiting_pid, std::string_view inode) {
  const std::string text = read_file("/proc/locks").value_or("");
  std::vector<FileLock> locks;
  for_each_line(text, [&](std::string_view line) {
    if (const std::optional<FileLock> lock = parse_lock(line)) locks.push_back(*lock);
  });
  const auto request = std::ranges::find_if(locks, [&](const FileLock& lock) {
    return !lock.is_held && lock.pid == waiting_pid &&
           (inode.empty() || lock.file.substr(lock.file.rfind(':') + 1) == inode);
  });
  std::set<pid_t> holders;
  for (const FileLock& lock : locks) {
    if (request != locks.end() && lock.file == request->file && lock.pid > 0 &&
        is_in_the_way(lock, wanted, waiting_pid) && read_stat(lock.pid)) {
      holders.insert(lock.pid);
    }
  }
  return holders;
}

}  // namespace

std::vector<pid_t> find_lock_holders(const FileLock& wanted, const OpenFile& waiter, pid_t waiting_pid,
                                     const std::string& link, DescriptorIndex& index) {
  const std::string inode(value_of(read_file(waiter.path("fdinfo")).value_or(""), "ino"));
  std::set<pid_t> holders;
  std::set<pid_t> takers;
  for (const OpenFile& file : index.find(link)) {
    const std::string info = read_file(file.path("fdinfo")).value_or("");
    if ((file.pid == waiting_pid && file.fd == waiter.fd) || value_of(info, "ino") != inode) continue;
    for (const FileLock& lock : locks_in(info)) {
      if (!is_in_the_way(lock, wanted, waiting_pid)) continue;
      holders.insert(file.pid);
      if (lock.pid == file.pid) takers.insert(file.pid);
    }
  }
  // Children that merely inherited the descriptor are named only if the process that took the lock is gone.
  if (!takers.empty()) holders = takers;
  if (holders.empty()) holders = holders_in_proc_locks(wanted, waiting_pid, inode);
  return {holders.begin(), holders.end()};
}

// Readers share their locks, so those are in the way only of a process that has begun to take an exclusive one.
std::optional<pid_t> find_foreign_lock(const OpenFile& own, const std::string& link, DescriptorIndex& index) {
  const std::string own_info = read_file(own.path("fdinfo")).value_or("");
  const std::vector<FileLock> own_locks = locks_in(own_info);
  const bool has_inherited_lock =
      std::ranges::any_of(own_locks, [&](const FileLock& lock) { return lock.pid != own.pid; });
  if (has_inherited_lock) return std::nullopt;
  const bool wants_it_alone = std::ranges::any_of(own_locks, &FileLock::exclusive);
  std::optional<pid_t> holder;
  for (const OpenFile& file : index.find(link)) {
    const std::string info = read_file(file.path("fdinfo")).value_or("");
    if (file.pid == own.pid || value_of(info, "ino") != value_of(own_info, "ino")) continue;
    for (const FileLock& lock : locks_in(info)) {
      if (lock.pid == own.pid || (!lock.exclusive && !wants_it_alone)) continue;
      if (lock.pid == file.pid) return file.pid;
      holder = file.pid;
    }
  }
  return holder;
}

}  // namespace pausestack::sampler
