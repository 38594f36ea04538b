// A main thread that waits with no timeout, when all who could end the wait do so too.
#include <algorithm>
#include <csignal>
#include <utility>

#include "report/findings/left_behind.h"
#include "report/findings/lost_worker.h"
#include "report/findings/rules/rules.h"
#include "report/profile/coverage.h"
#include "report/profile/library_call.h"

namespace pausestack::report {
namespace {

bool names_pid(const Wait& wait, int pid) { return std::ranges::count(wait.owners, pid, &Owner::pid) > 0; }

// The target stands for the children that it waits for, as a shell script does.
std::set<Id> find_demanded_processes(const Evidence& evidence) {
  std::set<Id> processes;
  for (const auto& [process, threads] : evidence.threads_by_process) {
    if (!evidence.recording.processes[process].unasked) processes.insert(process);
    if (!processes.contains(process)) continue;
    for (const Id thread : threads) {
      const Stay& stay = evidence.last_stay(thread);
      const Activity activity = evidence.activities.of(stay);
      const Wait* wait = evidence.profile.wait_of(stay);
      if (wait == nullptr || (wait->kind != WaitKind::kChild && activity != Activity::kMidWork)) continue;
      for (const Id awaited : evidence.owner_threads(stay)) processes.insert(evidence.process_of(awaited));
    }
  }
  if (processes.empty()) processes.insert(evidence.threads_by_process.begin()->first);
  return processes;
}

std::vector<Id> threads_of(const Evidence& evidence, const Enclosure& enclosure) {
  std::vector<Id> threads;
  for (const Id process : enclosure.processes)
    std::ranges::copy(evidence.threads_by_process.at(process), std::back_inserter(threads));
  return threads;
}

// A writer says more than a reader, as a pool's idle workers read from their parent too.
std::optional<Finding> find_pipe_cycle(const Evidence& evidence, const Stay& main, const Enclosure& enclosure) {
  const int pid = evidence.recording.process_of(main.thread).pid;
  const Stay* second = nullptr;
  for (const Stay& stay : enclosure.endless) {
    const Wait& wait = *evidence.profile.wait_of(stay);
    const bool is_on_stream = wait.kind == WaitKind::kPipe || wait.kind == WaitKind::kSocket;
    const int own_pid = evidence.recording.process_of(stay.thread).pid;
    if (!is_on_stream || own_pid == pid || !names_pid(wait, pid)) continue;
    const bool is_awaited = names_pid(*evidence.profile.wait_of(main), own_pid);
    if (wait.writing || (second == nullptr && is_awaited)) second = &stay;
  }
  if (second == nullptr || !enclosure.timers.empty() || enclosure.may_be_signalled) return std::nullopt;
  // A pipe that the child could write to itself may be a library's, from before the fork.
  const Wait& theirs = *evidence.profile.wait_of(*second);
  const bool may_be_own = !theirs.writing && names_pid(theirs, evidence.recording.process_of(second->thread).pid);
  const std::optional<Stay> left_behind =
      may_be_own ? find_thread_left_behind(evidence, evidence.process_of(second->thread)) : std::nullopt;
  return Finding{.details = found::PipeCycle{main, *second, left_behind},
                 .kind = FindingKind::kDeadlock,
                 .aspect = Aspect::kHang,
                 .threads = {main.thread, second->thread},
                 .weight = evidence.profile.weight(main) + evidence.profile.weight(*second),
                 .typical = main,
                 .cure = theirs.writing ? Cure::kDrainPipe
                         : left_behind  ? Cure::kForkOrFeedPipe
                                        : Cure::kFeedPipe,
                 .explains = {{threads_of(evidence, enclosure), kOwnAspects}},
                 .chain = {evidence.graph().link_of(main), evidence.graph().link_of(*second)}};
}

// Nothing if it waits to join no thread that is known.
std::optional<Stay> follow_joins(const Evidence& evidence, const Stay& main) {
  constexpr int kMostJoins = 16;
  std::optional<Stay> joined;
  for (int joins = 0; joins < kMostJoins; ++joins) {
    const Stay waiter = joined.value_or(main);
    const Wait* wait = evidence.profile.wait_of(waiter);
    const std::vector<Id> awaited = evidence.owner_threads(waiter);
    if (wait == nullptr || wait->kind != WaitKind::kJoin || awaited.empty()) break;
    joined = evidence.last_stay(awaited.front());
  }
  return joined;
}

// Those of the user's own that wait for a lock, or else the most numerous. Null if there are none.
const TaskGroup* telling_tasks(const Evidence& evidence, Id process, const TaskGroup* except) {
  const TaskGroup* best = nullptr;
  const auto merit = [&](const TaskGroup& group) {
    const Id wait = group.first().wait;
    return std::pair(wait != kNone && evidence.recording.waits[wait].is_for_lock(), group.tasks.size());
  };
  for (const TaskGroup& group : evidence.tasks) {
    const bool is_own = group.first().process == process && evidence.places.has_own_frame(group.first().stack);
    if (is_own && &group != except && (best == nullptr || merit(group) > merit(*best))) best = &group;
  }
  return best;
}

const MemoryLimit* limit_that_killed(const Evidence& evidence, Id process) {
  const Survey* survey = evidence.profile.last_survey(process);
  return survey != nullptr && survey->memory && survey->memory->kills > 0 ? &*survey->memory : nullptr;
}

// A launcher only joins the thread that runs the program. A runtime has timers of its own, which
// wake none of the program's threads. False if we cannot tell its threads from those.
bool leave_out_runtime(const Evidence& evidence, found::Nobody& what) {
  const auto is_of_runtime = [&](const Stay& stay) { return evidence.activities.housekeeper(stay) != nullptr; };
  if (!what.joined || what.enclosure.processes.size() > 1 || std::erase_if(what.enclosure.timers, is_of_runtime) == 0)
    return false;
  std::erase_if(what.enclosure.endless, is_of_runtime);
  const int pid = evidence.recording.process_of(what.joined->thread).pid;
  std::erase_if(what.enclosure.endless,
                [&](const Stay& stay) { return evidence.recording.threads[stay.thread].tid == pid; });
  const Id stack = evidence.stack_of(*what.joined);
  what.has_main_ended = stack != kNone && evidence.places.stacks_with(Role::kAfterMain)[stack];
  what.main = std::exchange(what.joined, std::nullopt);
  // A program may leave its timers running when its main function ends.
  return !what.has_main_ended || what.enclosure.timers.empty();
}

// Threads that were started in one function are taken for one pool.
std::vector<Stay> find_starved_pool(const Evidence& evidence, std::span<const Stay> endless) {
  const auto pool_of = [&](const Stay& stay) {
    const Id stack = evidence.stack_of(stay);
    return std::pair(evidence.process_of(stay.thread),
                     stack != kNone ? evidence.places.key(evidence.places.job_frame(stack), Grain::kFunction) : kNone);
  };
  const auto awaits_future = [&](const Stay& stay) {
    return awaits_future_in_pool(evidence.places, evidence.stack_of(stay));
  };
  const auto first = std::ranges::find_if(endless, awaits_future);
  if (first == endless.end()) return {};
  std::vector<Stay> pool;
  std::ranges::copy_if(endless, std::back_inserter(pool),
                       [&](const Stay& stay) { return pool_of(stay) == pool_of(*first); });
  return std::ranges::all_of(pool, awaits_future) ? pool : std::vector<Stay>();
}

std::optional<Finding> find_for_thread(const Evidence& evidence, const Stay& main) {
  const Id process = evidence.process_of(main.thread);
  const Wait* wait = evidence.profile.wait_of(main);
  if (wait == nullptr || wait->timed || wait->is_for_lock() || wait->far_end != FarEnd::kUnknown ||
      evidence.activities.moves(main.thread) > 0)
    return std::nullopt;
  const std::optional<Enclosure> enclosure =
      enclose(evidence.profile, evidence.activities, evidence.threads_by_process, process);
  const auto is_endless = [&](Id thread) { return std::ranges::count(enclosure->endless, thread, &Stay::thread) > 0; };
  if (!enclosure || !is_endless(main.thread)) return std::nullopt;
  const int pid = evidence.recording.processes[process].pid;
  const bool is_for_other_process = std::ranges::count(wait->owners, pid, &Owner::pid) < std::ssize(wait->owners);
  if (!wait->is_for_thread() && is_for_other_process) {
    if (std::optional<Finding> cycle = find_pipe_cycle(evidence, main, *enclosure)) return cycle;
    // A queue that it shares with its workers is another matter.
    if (!names_pid(*wait, pid)) return std::nullopt;
  }

  // A thread that is held up by something that can be named has a finding of its own.
  const auto is_held_up = [&](const Stay& stay) {
    return evidence.activities.of(stay) == Activity::kMidWork &&
           evidence.profile.wait_of(stay)->kind != WaitKind::kBarrier;
  };
  const std::optional<Stay> joined = follow_joins(evidence, main);
  if (std::ranges::any_of(enclosure->endless, is_held_up) ||
      (joined && (!is_endless(joined->thread) || evidence.profile.wait_of(*joined) == nullptr)))
    return std::nullopt;
  found::Nobody what{.main = main,
                     .joined = joined,
                     .enclosure = *enclosure,
                     .tasks = telling_tasks(evidence, process, nullptr),
                     .lost = find_lost_worker(evidence, process)};
  const bool has_runtime = find_marked_runtime(evidence.recording, process) != nullptr;
  if (has_runtime && !leave_out_runtime(evidence, what)) return std::nullopt;
  what.is_proven = what.enclosure.timers.empty() && !what.enclosure.may_be_signalled;
  // A worker that sleeps in the middle of a job is what the main thread waits for, and has a finding of its own.
  const auto is_of_worker = [&](const Stay& timer) {
    return evidence.process_of(timer.thread) != process || evidence.activities.meaning(timer) == Meaning::kBackOff ||
           is_in_callback(evidence.places, evidence.stack_of(timer));
  };
  if (std::ranges::any_of(what.enclosure.timers, is_of_worker)) return std::nullopt;
  const bool is_hung = what.is_proven || what.lost;
  const bool may_be_oom_kill = what.lost && what.lost->status.value_or(SIGKILL) == SIGKILL;
  if (may_be_oom_kill) what.killing_limit = limit_that_killed(evidence, process);
  const Cure of_death = what.killing_limit != nullptr ? Cure::kAvoidOomKill : Cure::kNoticeDeadWorker;
  what.starved_pool = find_starved_pool(evidence, what.enclosure.endless);
  const Cure of_hang = !what.starved_pool.empty() ? Cure::kDoNotWaitInPool
                       : what.has_main_ended      ? Cure::kShutDownThreads
                                                  : Cure::kWakeAllWaiters;
  const Cure cure = what.lost ? of_death : is_hung ? of_hang : Cure::kUnknown;
  const Stay waiter = what.main.value_or(main);
  return Finding{.details = std::move(what),
                 .kind = is_hung ? FindingKind::kBlocked : FindingKind::kUnknown,
                 .aspect = Aspect::kHang,
                 .threads = {waiter.thread},
                 .weight = evidence.profile.weight(waiter),
                 .typical = waiter,
                 .cure = cure,
                 .explains = {{is_hung ? threads_of(evidence, *enclosure) : std::vector<Id>(), kOwnAspects}}};
}

// Where threads take turns at tasks, the first task is the main one. A timer there looks like any other channel, but
// while one is pending, a thread polls with a timeout.
std::optional<Finding> find_for_tasks(const Evidence& evidence, Id process) {
  const Survey* survey = evidence.profile.last_survey(process);
  // A job may listen for those who ask for its metrics.
  if (survey == nullptr || survey->descriptors.limit == 0 || survey->clients > 0 || !survey->peers.empty())
    return std::nullopt;
  const bool listens = !survey->listening.empty();
  const TaskGroup* main = nullptr;

  for (const TaskGroup& group : evidence.tasks) {
    const Task& task = group.first();
    if (task.process != process || group.is_of_runtime) continue;
    if (task.wait == kNone) return std::nullopt;
    const Wait& wait = evidence.recording.waits[task.wait];
    const bool is_within = wait.is_for_thread() || wait.kind == WaitKind::kChannel || wait.kind == WaitKind::kSleep ||
                           (listens && wait.kind == WaitKind::kPoll);
    if (!is_within || !wait.call.empty()) return std::nullopt;
    if (main == nullptr || task.id < main->first().id) main = &group;
  }
  const bool is_proven = !listens && std::ranges::all_of(evidence.threads_by_process.at(process), [&](Id thread) {
    const Wait* wait = evidence.profile.wait_of(evidence.last_stay(thread));
    return wait != nullptr && !(wait->kind == WaitKind::kPoll && wait->timed) && evidence.activities.moves(thread) == 0;
  });
  if (main == nullptr) return std::nullopt;
  const Wait& mains_wait = evidence.recording.waits[main->first().wait];
  if (mains_wait.is_for_lock() || mains_wait.kind == WaitKind::kSleep ||
      (!is_proven && mains_wait.kind != WaitKind::kJoin))
    return std::nullopt;
  const TaskGroup* others = telling_tasks(evidence, process, main);
  // A server may wait for its listeners in the same way. But then it has not started a pool there.
  const auto is_started_by_main = [&](Id frame) {
    return others->first().creator != kNone &&
           evidence.places.name_key(frame) == evidence.places.name_key(others->first().creator);
  };
  if (listens && (others == nullptr || others->tasks.size() < 2 ||
                  !is_started_by_main(evidence.places.own_frame(main->first().stack))))
    return std::nullopt;
  Finding finding{
      .details = found::Nobody{.main_task = main, .tasks = others, .is_proven = is_proven, .listens = listens},
      .kind = is_proven ? FindingKind::kBlocked : FindingKind::kUnknown,
      .aspect = Aspect::kTasks,
      .cure = is_proven ? Cure::kWakeAllWaiters : Cure::kUnknown,
      .other_pids = {evidence.recording.processes[process].pid},
      .tasks = {&main->first()},
      .chain = {link_of_task(evidence.recording, main->first())}};
  if (others != nullptr) finding.chain.push_back(link_of_task(evidence.recording, others->first()));
  return finding;
}

}  // namespace

void find_nobody_to_wake(const Evidence& evidence, Findings& findings) {
  constexpr size_t kMostLookedAt = 32;
  if (!evidence.liveness.deadlocks.empty() || !evidence.liveness.suspected.empty()) return;
  std::set<Id> with_schedulers;
  for (const Group& group : evidence.profile.groups()) {
    if (!group.runs_tasks()) continue;
    for (const Id thread : members_of(group)) with_schedulers.insert(evidence.process_of(thread));
  }
  size_t count = 0;
  for (const Id process : find_demanded_processes(evidence)) {
    const std::vector<Id>& threads = evidence.threads_by_process.at(process);
    const auto main = std::ranges::find(threads, evidence.recording.processes[process].pid,
                                        [&](Id thread) { return evidence.recording.threads[thread].tid; });
    if (main == threads.end() || (evidence.activities.is_server(process) && !with_schedulers.contains(process)))
      continue;
    if (++count > kMostLookedAt) return;
    const bool runs =
        evidence.mean_threads(evidence.of_process(process)[Activity::kRunning]) >= threshold::kHardlyAnyThreads;
    std::optional<Finding> finding = runs ? std::nullopt
                                     : with_schedulers.contains(process)
                                         ? find_for_tasks(evidence, process)
                                         : find_for_thread(evidence, evidence.last_stay(*main));
    if (finding) return findings.push_back(std::move(*finding));
  }
}

}  // namespace pausestack::report
