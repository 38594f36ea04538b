#include "sampler/target/watched_process.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr size_t kCheapToList = 64;
constexpr Duration kOldestMap = 1s;

}  // namespace

WatchedProcess::WatchedProcess(pid_t pid, ModuleLoader& loader)
    : pid_(pid), loader_(loader), tasks_(open_directory(proc_path(pid, "task"))) {}

void WatchedProcess::update(bool pids_were_used, std::vector<uint64_t>& gone) {
  const bool lost_threads = std::exchange(has_lost_threads_, false);
  // The directory has two links, and one more for each thread.
  struct stat directory {};
  const bool count_differs =
      fstat(tasks_.get(), &directory) != 0 || directory.st_nlink != threads_.size() + (leader_has_exited_ ? 3 : 2);
  if (needs_check_ || lost_threads || count_differs || (pids_were_used && threads_.size() <= kCheapToList))
    list_threads();
  // Only a thread that has run can have exec'd. Looking now spares the next pause from being thrown away.
  const bool is_active = threads_.size() <= kCheapToList &&
                         std::ranges::any_of(threads_, [](const auto& entry) { return entry.second.idle_pauses == 0; });
  if (needs_check_ || lost_threads || is_active) check_program(gone);
  if (threads_.empty() || drop_gone_threads(gone)) list_threads();
  if (!threads_.empty() && map_is_stale_) refresh_map(threads_.begin()->first, false);
}

bool WatchedProcess::drop_gone_threads(std::vector<uint64_t>& gone) {
  const size_t count = std::erase_if(threads_, [&](const auto& entry) {
    const WatchedThread& thread = entry.second;
    if (thread.is_gone && !thread.is_new) gone.push_back(thread.key());
    if (thread.is_gone) by_inner_tid_.erase(thread.inner_tid);
    return thread.is_gone;
  });
  has_lost_threads_ |= count > 0;
  return count > 0;
}

void WatchedProcess::list_threads() {
  const std::vector<int> tids = list_numbers(tasks_);
  leader_has_exited_ = has_exited_ = false;
  for (const pid_t tid : tids) {
    const auto [entry, is_new] = threads_.try_emplace(tid, tasks_, tid);
    if (!is_new) continue;
    // A main thread that has exited stays listed until the others have too.
    if (tid == pid_ && is_dead(entry->second.read_stat())) {
      leader_has_exited_ = true;
      threads_.erase(entry);
    } else {
      map_is_stale_ = true;
    }
  }
  // While another thread execs, the main thread is dead for a moment and the listing may miss the other.
  if (!tids.empty() && !leader_has_exited_) return;
  const std::optional<Stat> leader = stat_of(pid_);
  has_exited_ = is_dead(leader) && (!leader || leader->threads <= 1);
}

std::optional<Stat> WatchedProcess::stat_of(pid_t tid) const {
  return parse_stat(read_file(tasks_, std::to_string(tid) + "/stat").value_or(""));
}

// What is read by a bare id may be of the next program, or of a stranger that has been given the id. This, asked
// afterwards, rules out both.
bool WatchedProcess::runs_known_program(pid_t tid) const { return stat_of(tid).value_or(Stat()).image == image_id_; }

void WatchedProcess::check_program(std::vector<uint64_t>& gone) {
  needs_check_ = true;
  for (auto& [tid, thread] : threads_) {
    const std::optional<Stat> stat = thread.read_stat();
    if (!stat || stat->image[0] == 0) continue;
    const pid_t live_tid = tid;
    // To those who may not read a process, its code starts at address 1.
    is_denied_ = stat->image[0] == 1;
    if (stat->image != image_id_ && image_) {
      for (auto& entry : threads_) entry.second.is_gone = true;
      drop_gone_threads(gone);
      list_threads();
      image_.reset();
    }
    image_id_ = stat->image;
    if (!image_ && !is_denied_) {
      image_.emplace(pid_, live_tid, stat->image[2], loader_);
      if (!runs_known_program(live_tid)) return image_.reset();
      map_is_stale_ = false;
      map_read_at_ = Clock::now();
    }
    needs_check_ = is_denied_;
    return;
  }
  // No thread is alive in a program, and with none to sample no pause would notice them end.
  for (auto& [tid, thread] : threads_) thread.is_gone |= is_dead(thread.read_stat());
}

bool WatchedProcess::observe(WatchedThread& thread, const Stat& stat) {
  // New code cannot run, nor a new stack be used, without a page fault.
  map_is_stale_ |= stat.page_faults != thread.stat.page_faults || Clock::now() - map_read_at_ > kOldestMap;
  thread.stat = stat;
  needs_check_ |= stat.image != image_id_;
  // With no program yet, or none any more, the sample can only be from before.
  return stat.image == image_id_ || stat.image[0] == 0;
}

void WatchedProcess::refresh_map(pid_t tid, bool must) {
  if (!image_ || needs_check_ || !(must || (map_is_stale_ && image_->may_refresh()))) return;
  if (!image_->refresh(tid, [&] { return runs_known_program(tid); })) return;
  map_is_stale_ = false;
  map_read_at_ = Clock::now();
}

std::optional<pid_t> WatchedProcess::own_thread(pid_t inner_tid) {
  if (!image_ || !image_->program()->has_inner_ids) {
    const auto found = threads_.find(inner_tid);
    const bool exists = found != threads_.end() ? !found->second.is_gone : !is_dead(stat_of(inner_tid));
    return exists ? std::optional(inner_tid) : std::nullopt;
  }
  if (!by_inner_tid_.contains(inner_tid)) {
    for (const pid_t tid : list_numbers(tasks_)) {
      const auto known = threads_.find(tid);
      if (known != threads_.end() ? known->second.inner_tid != 0 : tid == pid_) continue;
      const pid_t inner = read_status(tid).value_or(Status()).inner_tid;
      if (known == threads_.end() && inner == inner_tid) return tid;
      if (known != threads_.end()) by_inner_tid_[known->second.inner_tid = inner] = tid;
    }
  }
  const auto found = by_inner_tid_.find(inner_tid);
  return found == by_inner_tid_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace pausestack::sampler
