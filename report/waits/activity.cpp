#include "report/waits/activity.h"

#include <algorithm>
#include <map>

#include "report/waits/event_loops.h"
#include "report/waits/hidden_work.h"

namespace pausestack::report {
namespace {

// Such a descriptor brings news, and may bring none for ever.
bool is_event_source(std::string_view object) {
  return object.starts_with("anon_inode:") || object.starts_with("/dev/") || object.starts_with("/proc/") ||
         object.starts_with("/sys/");
}

// A runtime's own threads wait for work on semaphores, whatever its code does with them.
bool may_be_pool_wait(const Wait& wait, bool has_own_frame) {
  if (wait.kind == WaitKind::kSemaphore) return !has_own_frame || wait.use != Use::kLock;
  return wait.kind == WaitKind::kCondition && !wait.is_for_global_lock();
}

// A thread that wakes more often from a timed wait has either had answers, or only timed out.
constexpr size_t kFewMoves = 5;

// A process's first survey has all that its connections have carried before.
std::set<std::string_view> find_asked_peers(std::span<const Survey* const> surveys) {
  struct Traffic {
    uint64_t exchanges = 0, surveys_unanswered = 0;
  };
  std::map<std::string_view, Traffic> by_address;
  std::set<std::string_view> asked;
  for (const Survey* survey : surveys) {
    for (const Peer& peer : survey->peers) {
      Traffic& traffic = by_address[peer.address];
      traffic.exchanges += survey != surveys.front() ? peer.exchanges : 0;
      traffic.surveys_unanswered += peer.unanswered > 0 ? 1 : 0;
      if (traffic.exchanges > std::max(kFewMoves, surveys.size()) || 2 * traffic.surveys_unanswered > surveys.size())
        asked.insert(peer.address);
    }
  }
  return asked;
}

}  // namespace

std::vector<Id> members_of(const Group& group) {
  std::vector<Id> threads = group.threads;
  threads.insert(threads.end(), group.parked.begin(), group.parked.end());
  return threads;
}

Activities::Activities(const Profile& profile)
    : profile_(profile),
      usual_waits_(profile),
      threads_(profile.recording().threads.size()),
      processes_(profile.recording().processes.size()),
      monitor_stacks_(profile.places().stacks_with(Role::kMonitorWait)),
      safepoint_stacks_(profile.places().stacks_with(Role::kSafepointWait)),
      database_lock_stacks_(profile.places().stacks_with(Role::kDatabaseLockWait)),
      row_lock_stacks_(profile.places().stacks_with(Role::kRowLockWait)),
      callback_stacks_(stacks_in_callbacks(profile.places())),
      job_wait_stacks_(profile.places().stacks_with(Role::kJobWait)),
      chore_stacks_(profile.places().stacks_with(Role::kHousekeeping)),
      housekeepers_(profile.places().housekeepers()) {
  find_process_facts();
  for (const Group& group : profile.groups()) {
    find_handlers(group);
    find_pools(group);
  }
  find_meanings();
  add_hidden_work();
}

void Activities::find_meanings() {
  const Recording& recording = profile_.recording();
  std::map<std::tuple<Id, WaitKind, FarEnd, bool>, Meaning>
      known;  // One stack can have thousands of waits, each on its socket.
  meanings_.resize(recording.samples.size());
  for (Id id = 0; id < meanings_.size(); ++id) {
    const Sample& sample = recording.samples[id];
    const Wait* wait = recording.wait_of(sample);
    if (wait == nullptr) continue;
    const auto [entry, is_new] = known.try_emplace({sample.stack, wait->kind, wait->far_end, wait->owners.empty()});
    if (is_new) entry->second = meaning_of_wait(profile_.places(), sample.stack, *wait);
    meanings_[id] = entry->second;
  }
}

void Activities::add_hidden_work() {
  std::map<Id, std::vector<Id>> by_process;
  for (const Group& group : profile_.groups()) {
    // The requests of such threads lie with their tasks.
    if (group.runs_tasks()) continue;
    for (const Id thread : members_of(group))
      by_process[profile_.recording().threads[thread].process].push_back(thread);
  }
  for (const auto& [process, threads] : by_process) {
    const HiddenWork work = find_hidden_work(profile_, *this, threads);
    for (const Id sample : work.request_samples) request_waits_.emplace(process, sample);
    for (const Id sample : work.turn_samples) turn_waits_.emplace(process, sample);
  }
}

bool Activities::is_in_request(const Stay& stay) const {
  return handles_clients(stay.thread) ||
         request_waits_.contains({profile_.recording().threads[stay.thread].process, stay.sample});
}

bool Activities::is_for_turn(const Stay& stay) const {
  return turn_waits_.contains({profile_.recording().threads[stay.thread].process, stay.sample});
}

// Such a reader, as of a server's log, keeps nobody waiting.
bool Activities::is_fed_by_server(const Stay& stay, const Wait& wait) const {
  const Recording& recording = profile_.recording();
  if (wait.kind != WaitKind::kPipe || wait.writing || wait.owners.empty() || handles_clients(stay.thread)) return false;
  return std::ranges::any_of(wait.owners, [&](const Owner& writer) {
    if (writer.pid == recording.process_of(stay.thread).pid) return false;
    const std::vector<Id> threads = profile_.threads_of(writer, stay.thread);
    return !threads.empty() && is_server(recording.threads[threads.front()].process) &&
           recording.process_of(threads.front()).parent != recording.process_of(stay.thread).pid;
  });
}

void Activities::find_process_facts() {
  const Recording& recording = profile_.recording();
  std::set<std::pair<Id, int>> parents;
  for (Id thread = 0; thread < threads_.size(); ++thread) {
    const std::vector<Stay>& history = profile_.history(thread);
    if (history.empty()) continue;
    threads_[thread].moves =
        std::count_if(history.begin() + 1, history.end(), [](const Stay& stay) { return stay.ran; });
    ++processes_[recording.threads[thread].process].threads;
    parents.emplace(recording.process_of(thread).run, recording.process_of(thread).parent);
  }
  for (Id id = 0; id < processes_.size(); ++id) {
    const Survey* survey = profile_.last_survey(id);
    processes_[id].has_listener = survey != nullptr && !survey->listening.empty();
    processes_[id].asked_peers = find_asked_peers(profile_.surveys(id));
    processes_[id].has_children = parents.contains({recording.processes[id].run, recording.processes[id].pid});
  }
}

bool Activities::is_for_clients(const Wait& wait, Id process) const {
  if (wait.far_end >= FarEnd::kClient) return !wait.writing;
  return processes_[process].has_listener && (wait.has_more_descriptors || wait.call == "io_uring_enter");
}

// A thread handles clients if it was seen to wait for one; if it is all there is of a process that was handed one; or
// if it was started in the same function of the user's as a thread that has one.
void Activities::find_handlers(const Group& group) {
  const Recording& recording = profile_.recording();
  const Places& places = profile_.places();
  const std::vector<Id> members = members_of(group);
  std::set<std::pair<Id, Id>> jobs;  // Processes and functions.
  const auto job_of = [&](const Stay& stay) {
    const Id stack = recording.samples[stay.sample].stack;
    const Id frame = stack == kNone ? kNone : places.job_frame(stack);
    const bool is_own = frame != kNone && !places.is_library(frame) && recording.frames[frame].line != 0;
    return std::pair(recording.threads[stay.thread].process, is_own ? places.key(frame, Grain::kFunction) : kNone);
  };
  for (const Id thread : members) {
    const Id process = recording.threads[thread].process;
    for (const Stay& stay : profile_.history(thread)) {
      const Wait* wait = profile_.wait_of(stay);
      if (wait == nullptr || !is_for_clients(*wait, process) || blocks_event_loop(stay)) continue;
      processes_[process].is_server = true;
      // Threads that run tasks take turns at everything.
      threads_[thread].handles_clients = !group.runs_tasks();
      if (wait->kind == WaitKind::kPoll) threads_[thread].client_polls.insert(recording.samples[stay.sample].stack);
      if (wait->kind == WaitKind::kSocket && !group.runs_tasks() && job_of(stay).second != kNone)
        jobs.insert(job_of(stay));
    }
  }
  for (const Id thread : members) {
    const Id process = recording.threads[thread].process;
    const auto has_client = [](const Survey* survey) {
      const uint32_t requests = survey->waiting_clients + survey->unix_clients + survey->abandoned_requests;
      return survey->listening.empty() ? survey->clients > 0 : requests > 0;
    };
    const bool has_own_client =
        processes_[process].threads == 1 && std::ranges::any_of(profile_.surveys(process), has_client);
    threads_[thread].handles_clients |= has_own_client || jobs.contains(job_of(profile_.history(thread).back()));
  }
}

// Several threads that wait at one place for one thing take turns at it. One is enough, if its code shows a queue.
void Activities::find_pools(const Group& group) {
  const Recording& recording = profile_.recording();
  struct Waiters {
    std::set<Id> threads, samples;
    bool takes_jobs = false;
  };
  std::map<std::tuple<Id, std::string_view, Id>, Waiters> by_place;
  for (const Id thread : members_of(group)) {
    for (const Stay& stay : profile_.history(thread)) {
      const Sample& sample = recording.samples[stay.sample];
      const Wait* wait = recording.wait_of(sample);
      if (wait == nullptr || sample.end != End::kComplete) continue;
      if (!may_be_pool_wait(*wait, profile_.places().has_own_frame(sample.stack))) continue;
      Waiters& waiters = by_place[{recording.threads[thread].process, wait->object, sample.stack}];
      waiters.threads.insert(thread);
      waiters.samples.insert(stay.sample);
      waiters.takes_jobs |= wait->use == Use::kQueue;
    }
  }
  for (const auto& [place, waiters] : by_place) {
    const auto& [process, object, stack] = place;
    if ((waiters.threads.size() < 2 && !waiters.takes_jobs) ||
        profile_.places().own_frames(stack, kDeepestPoolWait + 1).size() > kDeepestPoolWait)
      continue;
    for (const Id sample : waiters.samples) pool_waits_.emplace(process, sample);
  }
}

// Some servers and pools let one thread wait for the next client or job, and queue the others on a lock. An idle holder
// that runs another program takes no such turns.
bool Activities::is_behind_idle_holder(const Stay& stay, const Wait& wait) const {
  if (wait.owners.size() != 1) return false;
  const auto place_of = [this](const Stay& of) {
    const Id frame = profile_.places().own_frame(profile_.recording().samples[of.sample].stack);
    const Frame known = frame != kNone ? profile_.recording().frames[frame] : Frame();
    return std::pair(known.function, known.line);
  };
  return std::ranges::any_of(profile_.threads_of(wait.owners.front(), stay.thread), [&](Id holder) {
    const Stay* held = profile_.stay_at(holder, stay.end - 1);
    const Wait* holders_wait = held != nullptr ? profile_.wait_of(*held) : nullptr;
    const Process& theirs = profile_.recording().process_of(holder);
    const Process& ours = profile_.recording().process_of(stay.thread);
    const bool is_kin = theirs.name == ours.name || (theirs.program == ours.program && theirs.parent == ours.parent);
    if (holders_wait == nullptr || !is_kin) return false;
    const bool waits_for_job = holders_wait->kind == WaitKind::kFutex || holders_wait->kind == WaitKind::kCondition;
    return holders_wait->far_end == FarEnd::kListener ||
           (waits_for_job && place_of(stay).second != 0 && place_of(stay) == place_of(*held));
  });
}

// A thread that is parked on a connection may be a subscriber, which has asked for nothing.
bool Activities::is_awaiting_answer(const Stay& stay, const Wait& wait) const {
  const Id process = profile_.recording().threads[stay.thread].process;
  if (threads_[stay.thread].moves > 0 && !(wait.timed && wait.kind == WaitKind::kPoll)) return true;
  const Survey* survey = profile_.last_survey(process);
  if (processes_[process].asked_peers.contains(far_address(wait.object)) && threads_[stay.thread].moves > 0)
    return true;
  if (survey == nullptr || wait.object.find("tcp ") == std::string::npos || threads_[stay.thread].moves > kFewMoves)
    return !processes_[process].is_server;
  const auto peer = std::ranges::find(survey->peers, far_address(wait.object), &Peer::address);
  return peer == survey->peers.end() || peer->unanswered > 0;
}

Activity Activities::of_wait(const Stay& stay, const Wait& wait) const {
  const Id process = profile_.recording().threads[stay.thread].process;
  if (request_waits_.contains({process, stay.sample}) || is_for_turn(stay)) return Activity::kMidWork;
  if (is_for_clients(wait, process) || pool_waits_.contains({process, stay.sample})) return Activity::kForWork;
  // An event loop that is handed its clients has none at times, and then polls only its own pipe.
  if (wait.is_private_poll && wait.owners.empty() &&
      threads_[stay.thread].client_polls.contains(profile_.recording().samples[stay.sample].stack))
    return Activity::kForWork;
  if (meaning(stay) == Meaning::kLongPoll && !threads_[stay.thread].handles_clients) return Activity::kForWork;
  if (is_fed_by_server(stay, wait)) return Activity::kUnexplained;
  if (wait.is_for_lock()) return is_behind_idle_holder(stay, wait) ? Activity::kForWork : Activity::kMidWork;
  if (wait.kind == WaitKind::kChild || wait.kind == WaitKind::kJoin) return Activity::kForChild;
  if (wait.far_end == FarEnd::kTerminal || wait.far_end == FarEnd::kInput) return Activity::kInput;
  if (wait.writing || wait.call == "connect" || wait.is_for_global_lock() || threads_[stay.thread].handles_clients)
    return Activity::kMidWork;
  const auto is_self_or_parent = [&](const Owner& owner) {
    return owner.pid == profile_.recording().processes[process].pid ||
           owner.pid == profile_.recording().processes[process].parent;
  };
  const bool is_fed_from_within =
      (!wait.owners.empty() && std::ranges::all_of(wait.owners, is_self_or_parent)) ||
      std::ranges::count(wait.owners, profile_.recording().processes[process].pid, &Owner::pid) > 0;
  if (wait.far_end == FarEnd::kServer)
    return is_awaiting_answer(stay, wait) ? Activity::kMidWork : Activity::kUnexplained;
  switch (wait.kind) {
    case WaitKind::kSleep:
      return Activity::kSleep;
    case WaitKind::kBarrier:
    case WaitKind::kKernel:
      return Activity::kMidWork;
    case WaitKind::kFile:
      return is_event_source(wait.object) ? Activity::kUnexplained : Activity::kMidWork;
    case WaitKind::kPipe:
    case WaitKind::kSocket: {
      const bool has_peer = wait.kind == WaitKind::kPipe || !wait.owners.empty() || threads_[stay.thread].moves > 0;
      return has_peer && !is_fed_from_within && !processes_[process].is_server ? Activity::kMidWork
                                                                               : Activity::kUnexplained;
    }
    case WaitKind::kSignal:
    case WaitKind::kPoll: {
      if (processes_[process].has_children) return Activity::kForChild;
      const bool has_peer = wait.is_private_poll && !wait.owners.empty();
      return has_peer && !is_fed_from_within && !processes_[process].has_listener ? Activity::kMidWork
                                                                                  : Activity::kUnexplained;
    }
    default:
      return Activity::kUnexplained;
  }
}

HiddenLock Activities::hidden_lock(const Stay& stay) const {
  const Id stack = profile_.recording().samples[stay.sample].stack;
  if (stack == kNone) return HiddenLock::kAbsent;
  if (database_lock_stacks_[stack])
    return row_lock_stacks_[stack] ? HiddenLock::kDatabaseRow : HiddenLock::kDatabaseObject;
  if (safepoint_stacks_[stack] && profile_.places().is_script(profile_.places().own_frame(stack)))
    return HiddenLock::kSafepoint;
  const Wait* wait = profile_.wait_of(stay);
  return monitor_stacks_[stack] && (wait == nullptr || !wait->is_for_lock()) ? HiddenLock::kMonitor
                                                                             : HiddenLock::kAbsent;
}

const ScriptFacts* Activities::housekeeper(const Stay& stay) const {
  const Sample& sample = profile_.recording().samples[stay.sample];
  const Wait* wait = profile_.wait_of(stay);
  const bool is_resting = wait != nullptr && sample.state == State::kSleeping && sample.end == End::kComplete &&
                          sample.stack != kNone &&
                          (wait->is_for_thread() || wait->kind == WaitKind::kSleep || wait->call == "accept" ||
                           chore_stacks_[sample.stack]) &&
                          (wait->owners.empty() || !wait->is_for_lock());
  return is_resting ? housekeepers_[sample.stack] : nullptr;
}

bool Activities::is_between_jobs(const Stay& stay) const {
  const Id stack = profile_.recording().samples[stay.sample].stack;
  const Wait* wait = profile_.wait_of(stay);
  return stack != kNone && wait != nullptr && wait->kind != WaitKind::kJoin &&
         (job_wait_stacks_[stack] || housekeeper(stay) != nullptr);
}

bool Activities::blocks_event_loop(const Stay& stay) const {
  const Id stack = profile_.recording().samples[stay.sample].stack;
  return stack != kNone && callback_stacks_[stack];
}

Activity Activities::of(const Stay& stay) const {
  const Sample& sample = profile_.recording().samples[stay.sample];
  if (sample.state == State::kRunning) return Activity::kRunning;
  if (sample.state == State::kStopped) return Activity::kStopped;
  const Wait* wait = usual_wait(stay);
  if (wait == nullptr) return Activity::kUnexplained;
  if (sample.state == State::kUninterruptible && wait->kind != WaitKind::kChild) return Activity::kMidWork;
  if (is_between_jobs(stay)) return Activity::kForWork;
  const bool is_held_up = hidden_lock(stay) != HiddenLock::kAbsent || blocks_event_loop(stay) ||
                          is_always_mid_work(meaning(stay)) || wait->is_lost_in_fork || wait->backlog ||
                          !wait->service.empty();
  return is_held_up ? Activity::kMidWork : of_wait(stay, *wait);
}

}  // namespace pausestack::report
