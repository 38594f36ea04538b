// Waits in the middle of work: for a lock, a disk, a peer or a child.
#include <algorithm>

#include "report/findings/cures.h"
#include "report/findings/lost_worker.h"
#include "report/findings/rules/rules.h"

namespace pausestack::report {
namespace {

// These bound the work for a recording with thousands of waits. No view has room for more.
constexpr size_t kMostWaitFindings = 4;  // Of each kind.
constexpr size_t kMostWaitsLookedAt = 256;

bool is_in_deadlock(const Evidence& evidence, Id thread) {
  return std::ranges::any_of(evidence.liveness.deadlocks, [thread](const Deadlock& deadlock) {
    return std::ranges::count(deadlock.cycle, thread, &Stay::thread) +
               std::ranges::count(deadlock.behind, thread, &Stay::thread) >
           0;
  });
}

// Whether the process that should read or accept does nothing at all, and is not held up by the next in turn.
bool is_ignored_by_peer(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  if (!wait.writing) return wait.backlog.has_value();
  const std::vector<Id> peers = evidence.owner_threads(total.typical);
  const Tally tally = evidence.of_threads(peers);
  return tally[Activity::kRunning] <= threshold::kIdlePeerShare * tally.total() &&
         std::ranges::none_of(peers, [&](Id peer) {
           const Wait* theirs = evidence.profile.wait_of(evidence.profile.history(peer).back());
           return theirs != nullptr && (theirs->writing || theirs->is_for_lock());
         });
}

// Where PostgreSQL's table of locks could not be read, a backend's command line still shows an open transaction.
std::vector<int> pids_behind(const Wait& wait, bool is_for_database) {
  constexpr size_t kMostCandidates = 4;
  std::vector<int> pids;
  const bool is_guess = is_for_database && wait.owners.empty();
  for (const Owner& owner : is_guess ? wait.candidates : wait.owners) pids.push_back(owner.pid);
  if (is_guess) pids.resize(std::min(pids.size(), kMostCandidates));
  return pids;
}

// A wait with a timeout may wake again and again, to see whether it should give up. That it was one wait shows in a
// client that has had no answer for all that time.
std::vector<Id> blocked_threads(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);

  const Server* server = server_with(evidence.servers, total.typical.thread);
  const bool is_one_wait = wait.timed && wait.is_for_thread() && server != nullptr && !evidence.is_brief() &&
                           server->clients.longest >= evidence.profile.duration();
  if (!is_one_wait) return evidence.blocked_throughout(total);
  std::vector<Id> threads = threads_in(total);
  std::erase_if(threads, [&](Id thread) {
    return total.threads.at(thread) < threshold::kThroughout * evidence.window_of(thread);
  });
  return threads;
}

// A server's event loop has read the request, and has gone back to waiting. That is how it holds a long poll, as for a
// queue's next message; but also how it looks if it has lost the request.
bool is_parked_in_event_loop(const Evidence& evidence, const WaitTotal& total) {
  const std::vector<Id> peers = evidence.owner_threads(total.typical);
  const Wait& wait = evidence.wait_of(total);
  if (peers.empty() || wait.far_end != FarEnd::kServer || wait.writing || wait.backlog) return false;
  const Server& server = *server_with(evidence.servers, peers.front());
  const std::optional<WaitTotal> theirs = evidence.graph().find_awaited(total).wait;
  return theirs && theirs->activity == Activity::kForWork && evidence.wait_of(*theirs).call.starts_with("epoll") &&
         server.clients.unread == 0 && !server.queue && !server.slow_peer;
}

// A library's thread that feeds busy workers has only got ahead of them.
bool is_ahead_of_readers(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  if (wait.kind != WaitKind::kPipe || !wait.writing) return false;
  return is_pipe_being_read(evidence.profile, total.typical) ||
         (!evidence.places.has_own_frame(evidence.stack_of(total.typical)) && evidence.is_working());
}

// No thread is in a block that takes the lock. A suspended task may be, or else a process that has died there.
void look_for_holder(const Evidence& evidence, found::HeldUp& what, Finding& finding) {
  const Wait& wait = evidence.wait_of(what.total);
  const Process& process = evidence.recording.process_of(what.total.typical.thread);
  what.lacks_holder = true;
  for (const TaskGroup& group : evidence.tasks) {
    for (const Task* task : group.tasks) {
      if (&evidence.recording.processes[task->process] == &process &&
          std::ranges::count(task->thread_locks, wait.object) > 0)
        what.holder_task = task;
    }
  }
  for (const auto& [id, threads] : evidence.threads_by_process) {
    const Process& other = evidence.recording.processes[id];
    const bool is_parent = other.run == process.run && (other.pid == process.parent || other.pid == process.pid);
    const Survey* survey = evidence.profile.last_survey(id);
    if (!wait.is_shared || !is_parent || survey == nullptr || survey->children == 0) continue;
    const size_t seen = std::ranges::count(evidence.threads_by_process, other.pid, [&](const auto& entry) {
      return evidence.recording.processes[entry.first].parent;
    });
    what.are_sharers_in_sight = survey->children <= seen + survey->dead_children.size();
    if (what.are_sharers_in_sight) what.lost = find_lost_worker(evidence, id);
  }
  finding.cure = what.holder_task != nullptr ? Cure::kDoNotSuspendInLock
                 : what.are_sharers_in_sight ? Cure::kNoticeDeadWorker
                 : wait.is_shared            ? Cure::kUnknown
                                             : Cure::kReleaseOnEveryPath;
}

Finding wait_finding(const Evidence& evidence, WaitTotal total) {
  const Wait& wait = evidence.wait_of(total);
  const std::vector<Id> blocked =
      is_ahead_of_readers(evidence, total) ? std::vector<Id>() : blocked_threads(evidence, total);
  // A glimpse cannot tell one long call on a file from many short ones.
  const bool is_blocked =
      static_cast<double>(blocked.size()) >= threshold::kMost * evidence.mean_threads(total.weight) &&
      total.activity == Activity::kMidWork &&
      !(evidence.is_brief() && wait.kind == WaitKind::kFile && wait.service.empty());
  Finding finding{.kind = is_blocked ? FindingKind::kBlocked : FindingKind::kWaiting,
                  .aspect = is_blocked ? Aspect::kHang : Aspect::kWait,
                  .threads = is_blocked ? blocked : threads_in(total),
                  .weight = total.weight,
                  .typical = total.typical};

  // Each major fault is a wait for a disk, outside any call.
  const double faults = evidence.usage.split(finding.threads).rates.major_faults;
  if (wait.kind == WaitKind::kKernel && faults >= threshold::kLeastMajorFaults) {
    finding.kind = FindingKind::kPageFaults;
    finding.details = found::MajorFaults{std::move(total), faults};
    return finding;
  }

  const bool is_followed = !evidence.owner_threads(total.typical).empty();
  const bool is_for_database = evidence.activities.hidden_lock(total.typical) >= HiddenLock::kDatabaseRow;
  const bool is_unanswered =
      is_blocked && (!wait.service.empty() || is_for_database || is_ignored_by_peer(evidence, total));
  if (total.activity == Activity::kForChild || (wait.kind == WaitKind::kPipe && is_followed))
    finding.aspect = Aspect::kHandOver;
  finding.cure = cure_of_wait(evidence, total);
  if (finding.cure == Cure::kReadPipe && !is_blocked) finding.cure = Cure::kUnknown;
  if (finding.cure == Cure::kFreePool) {
    finding.kind = FindingKind::kSaturated;
    finding.limit = Limit::kPool;
    if (is_blocked && has_only_unused_connections(evidence, evidence.process_of(total.typical.thread)))
      finding.cure = Cure::kReturnToPool;
  }
  finding.other_pids = pids_behind(wait, is_for_database);
  const bool is_in_request = evidence.activities.is_in_request(total.typical);
  const Server* own = server_with(evidence.servers, total.typical.thread);
  const bool may_be_long_poll =
      is_blocked && !is_in_request && own->demand() == 0 && is_parked_in_event_loop(evidence, total);
  if (may_be_long_poll) finding.kind = FindingKind::kUnknown;
  found::HeldUp what{std::move(total), is_in_request, is_followed, is_unanswered, may_be_long_poll};
  if (finding.cure == Cure::kRaiseDiskLimit) what.disk_limit = disk_limit_on(evidence, what.total);
  const auto lacks_holder = [&](const Stay& stay) { return evidence.profile.wait_of(stay)->lacks_holder; };
  if (is_blocked && what.total.objects == 1 && std::ranges::all_of(what.total.stays, lacks_holder))
    look_for_holder(evidence, what, finding);
  finding.details = std::move(what);
  return finding;
}

bool deserves_finding(const Evidence& evidence, const WaitTotal& total) {
  if (evidence.mean_threads(total.weight) < threshold::kLeastThreads || is_in_deadlock(evidence, total.typical.thread))
    return false;
  // A child that was sampled speaks for itself.
  if (total.activity == Activity::kForChild) {
    const Wait& wait = evidence.wait_of(total);
    const bool has_sampled_child =
        std::ranges::any_of(total.stays, [&](const Stay& stay) { return !evidence.owner_threads(stay).empty(); });
    return wait.kind == WaitKind::kChild && !has_sampled_child &&
           !evidence.activities.is_server(evidence.process_of(total.typical.thread));
  }
  // Other rules say what these are behind.
  if (evidence.wait_of(total).is_for_global_lock() ||
      evidence.activities.hidden_lock(total.typical) == HiddenLock::kSafepoint)
    return false;
  if (total.activity != Activity::kMidWork) return false;
  const double work = evidence.all[Activity::kRunning] + evidence.all[Activity::kMidWork];
  return total.weight >= threshold::kLeastPartOfWork * work || !evidence.blocked_throughout(total).empty();
}

// Threads that are blocked on one line, each for a lock of its own, make one finding.
std::vector<WaitTotal> join_like_lock_waits(const Evidence& evidence) {
  std::vector<WaitTotal> totals;
  std::map<Id, size_t> by_line;
  for (const WaitTotal& total : evidence.waits) {
    const Id frame = evidence.places.own_frame(evidence.recording.samples[total.typical.sample].stack);
    const bool can_join = frame != kNone && evidence.wait_of(total).is_for_lock() && total.lines == 1 &&
                          total.activity == Activity::kMidWork && !is_in_deadlock(evidence, total.typical.thread) &&
                          evidence.blocked_throughout(total).size() == total.threads.size();
    const size_t index =
        can_join ? by_line.try_emplace(evidence.places.key(frame, Grain::kLine), totals.size()).first->second
                 : totals.size();
    if (index == totals.size()) {
      totals.push_back(total);
      continue;
    }
    WaitTotal& first = totals[index];
    first.weight += total.weight;
    first.objects += total.objects;
    first.stays.insert(first.stays.end(), total.stays.begin(), total.stays.end());
    first.threads.insert(total.threads.begin(), total.threads.end());
  }
  return totals;
}

}  // namespace

void find_waits(const Evidence& evidence, Findings& findings) {
  std::map<FindingKind, size_t> counts;
  size_t looked_at = 0;
  for (WaitTotal& total : join_like_lock_waits(evidence)) {
    if (!deserves_finding(evidence, total)) continue;
    if (++looked_at > kMostWaitsLookedAt) return;
    Finding finding = wait_finding(evidence, std::move(total));
    if (++counts[finding.kind] <= kMostWaitFindings) findings.push_back(std::move(finding));
  }
}

}  // namespace pausestack::report
