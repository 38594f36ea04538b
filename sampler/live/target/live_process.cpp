#include "sampler/live/target/live_process.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "sampler/live/pause/refusal.h"
#include "sampler/live/target/leak_check.h"
#include "sampler/live/thread/proc_thread.h"

namespace pausestack::sampler {
namespace {

constexpr size_t kCheapToList = 64;   // Threads.
constexpr size_t kCheapToRead = 100;  // Mappings.
constexpr Duration kOldestMap = std::chrono::seconds(1);

}  // namespace

LiveProcess::LiveProcess(pid_t pid, LiveBinaries& binaries)
    : pid_(pid), binaries_(binaries), tasks_(open_directory(proc_path(pid, "task"))) {}

// The directory has two links, and one more for each thread.
bool LiveProcess::thread_count_differs() const {
  struct stat directory {};
  return fstat(tasks_.get(), &directory) != 0 || directory.st_nlink != threads_.size() + (leader_has_exited_ ? 3 : 2);
}

void LiveProcess::update(const Update& update, std::vector<uint64_t>& gone) {
  // A process that is only taken in later has not run by being found.
  const bool is_old_find =
      std::exchange(is_new_, false) && stat_of(pid_).value_or(Stat()).start_ticks < update.start_ticks;
  is_at_start_ = update.is_at_start || is_old_find;
  program_needs_check_ |= std::exchange(has_lost_threads_, false);
  const bool may_have_swapped_threads = update.pids_were_used && threads_.size() <= kCheapToList;
  if (program_needs_check_ || may_have_swapped_threads || thread_count_differs()) list_threads();
  // Only a thread that has run can have exec'd. Checking now spares the next pause from being thrown away.
  const auto may_have_run = [](const auto& entry) { return entry.second.has_just_run() || entry.second.is_new(); };
  const bool is_active = threads_.size() <= kCheapToList && std::ranges::any_of(threads_, may_have_run);
  if (program_needs_check_ || is_active) check_program(gone);
  const bool has_dropped = drop_gone_threads(gone);
  if (has_dropped || threads_.empty()) list_threads();
  if (!threads_.empty() && map_is_stale_ && map_reads_.allows()) refresh_map(threads_.begin()->first);
}

bool LiveProcess::drop_gone_threads(std::vector<uint64_t>& gone) {
  const size_t before = gone.size();
  for (const auto& [tid, thread] : threads_) {
    if (!thread.is_gone()) continue;
    gone.push_back(thread.key());
    if (const auto inner = inner_tids_.extract(tid)) outer_tids_.erase(inner.mapped());
  }
  if (gone.size() == before) return false;
  std::erase_if(threads_, [](const auto& entry) { return entry.second.is_gone(); });
  has_lost_threads_ = true;
  return true;
}

void LiveProcess::list_threads() {
  const std::vector<int> tids = list_numbers(tasks_);
  leader_has_exited_ = false;
  has_exited_ = false;
  for (const pid_t tid : tids) {
    if (threads_.contains(tid)) continue;
    // A main thread that has exited stays listed until the others have too.
    if (tid == pid_ && is_dead(stat_of(tid))) {
      leader_has_exited_ = true;
      continue;
    }
    threads_.try_emplace(tid, tid, std::make_unique<ProcThread>(tasks_, tid), is_at_start_);
    map_is_stale_ = true;
  }
  // While another thread execs, the main thread is dead for a moment and the listing may miss the other.
  if (!tids.empty() && !leader_has_exited_) return;
  const std::optional<Stat> leader = stat_of(pid_);
  has_exited_ = is_dead(leader) && (!leader || leader->threads <= 1);
}

std::optional<Stat> LiveProcess::stat_of(pid_t tid) const {
  return parse_stat(read_file(tasks_, std::to_string(tid) + "/stat").value_or(""));
}

// What is read by a bare id may be of the next program, or of a stranger that has been given the id. This, asked
// afterwards, rules out both.
bool LiveProcess::runs_known_program(pid_t tid) const { return stat_of(tid).value_or(Stat()).image == image_; }

void LiveProcess::check_program(std::vector<uint64_t>& gone) {
  program_needs_check_ = true;
  for (auto& [tid, thread] : threads_) {
    thread.probe().expect_reads(!thread.is_new());
    const std::optional<Stat> stat = thread.probe().read_stat();
    if (stat && stat->has_program()) return take_in_program(tid, *stat, gone);
  }
  // No thread is alive in a program, and with none to sample no pause would notice them end.
  for (auto& [tid, thread] : threads_) {
    if (is_dead(thread.probe().read_stat())) thread.observe(observed::Vanished());
  }
}

void LiveProcess::take_in_program(pid_t tid, const Stat& stat, std::vector<uint64_t>& gone) {
  is_denied_ = stat.is_hidden() || is_unreadable_32_bit(stat);
  if (view_ && stat.image != image_) {
    for (auto& entry : threads_) entry.second.observe(observed::Vanished());
    drop_gone_threads(gone);
    list_threads();
    view_.reset();
  }
  image_ = stat.image;
  if (is_denied_) return;
  if (!view_) {
    auto view = std::make_shared<LiveProcessView>(pid_, tid, stat.image.stack_start, binaries_);
    if (!runs_known_program(tid)) return;
    view_ = std::move(view);
    map_is_stale_ = false;
    map_read_at_ = Clock::now();
  }
  program_needs_check_ = false;
}

void LiveProcess::refresh_map(pid_t tid) {
  if (!view_ || program_needs_check_) return;
  std::vector<Mapping> mappings;
  const auto read = [&] { mappings = read_mappings(tid); };
  // A sample that is taken while the limit forbids a read is walked with an old map, so a small map has no limit.
  view_->mappings().size() <= kCheapToRead ? read() : map_reads_.run(read);
  if (mappings.empty() || !runs_known_program(tid)) return;
  if (mappings != view_->mappings())
    view_ = std::make_shared<LiveProcessView>(live_view(), std::move(mappings), tid, binaries_);
  map_is_stale_ = false;
  map_read_at_ = Clock::now();
}

ProcessProbe::ViewCheck LiveProcess::check_view(pid_t tid, const Stat& before, const std::optional<Stat>& now,
                                                std::optional<uint64_t> pc) {
  if (now) {
    // New code cannot run, nor a new stack be used, without a page fault.
    map_is_stale_ |= now->page_faults != before.page_faults || Clock::now() - map_read_at_ > kOldestMap;
    program_needs_check_ |= now->image != image_;
    // With no program yet, or none any more, the sample can only be from before.
    if (now->image != image_ && now->has_program()) return ViewCheck::kOtherProgram;
  }
  const bool is_in_unknown_code = pc && view_->code_at(*pc) == nullptr;
  // One that is ending has no map to ask any more, and may have had a whole other program since ours.
  if (is_in_unknown_code && !(now && now->has_program())) return ViewCheck::kOtherProgram;
  if (is_in_unknown_code || (map_is_stale_ && map_reads_.allows())) refresh_map(tid);
  return map_is_stale_ ? ViewCheck::kOutdated : ViewCheck::kCurrent;
}

std::optional<pid_t> LiveProcess::own_thread(pid_t inner_tid) {
  if (view_ && view_->program().has_inner_ids) return translate_inner_tid(inner_tid);
  const auto found = threads_.find(inner_tid);
  const bool exists = found != threads_.end() ? !found->second.is_gone() : !is_dead(stat_of(inner_tid));
  return exists ? std::optional(inner_tid) : std::nullopt;
}

pid_t LiveProcess::inner_tid(pid_t tid) {
  if (!view_ || !view_->program().has_inner_ids) return tid;
  if (const auto known = inner_tids_.find(tid); known != inner_tids_.end()) return known->second;
  const pid_t inner = read_status(tid).value_or(Status()).inner_tid;
  if (inner == 0) return 0;
  inner_tids_[tid] = inner;
  outer_tids_[inner] = tid;
  return inner;
}

std::optional<pid_t> LiveProcess::translate_inner_tid(pid_t inner_tid) {
  if (const auto known = outer_tids_.find(inner_tid); known != outer_tids_.end()) return known->second;
  std::optional<pid_t> found;
  for (const pid_t tid : list_numbers(tasks_)) {
    const bool is_followed = threads_.contains(tid);
    const bool is_dead_leader = tid == pid_ && !is_followed;
    if (inner_tids_.contains(tid) || is_dead_leader) continue;
    const pid_t inner = read_status(tid).value_or(Status()).inner_tid;
    if (inner == inner_tid) found = tid;
    if (!is_followed || inner == 0) continue;
    inner_tids_[tid] = inner;
    outer_tids_[inner] = tid;
  }
  return found;
}

// The check runs at exit, so nearly always from the main thread.
bool LiveProcess::is_about_to_trace(pid_t tid) const {
  if (!live_view().may_check_for_leaks()) return false;
  return (tid != pid_ && is_checking_for_leaks(pid_, pid_)) || is_checking_for_leaks(pid_, tid);
}

std::optional<std::string> LiveProcess::describe_tracer(pid_t tracer) const {
  const pid_t pid = tracer == 0 ? 0 : read_status(tracer).value_or(Status()).pid;
  if (pid == 0 || pid == getpid()) return std::nullopt;
  const Stat stat = read_stat(pid).value_or(Stat());
  if (is_leak_helper(stat)) return std::nullopt;
  return fmt::format("{} ({})", stat.name, pid);
}

}  // namespace pausestack::sampler
