#include "report/findings/cures.h"

#include <algorithm>
#include <sstream>

#include "report/findings/thresholds.h"

namespace pausestack::report {
namespace {

// After the device, version 1 has one number, and version 2 several with their names, as in "rbps=1000 wbps=max". The
// target's counters include what the page cache has served, so they only show that a limit is out of reach.
bool may_reach(const DiskLimit& limit, const Rates& rates) {
  std::istringstream words(limit.value);
  std::string word;
  for (words >> word; words >> word;) {
    const size_t equals = word.find('=');
    const std::string name = equals == std::string::npos ? limit.setting : word.substr(0, equals);
    const double most = std::strtod(word.substr(equals + 1).c_str(), nullptr);
    const bool is_read = name.starts_with('r') || name.find(".read_") != std::string::npos;
    const double rate = name.find("iops") != std::string::npos ? (is_read ? rates.reads : rates.writes)
                                                               : (is_read ? rates.bytes_read : rates.bytes_written);
    if (most > 0 && rate >= threshold::kNearDiskLimit * most) return true;
  }
  return false;
}

bool is_held_by_idle_process(const Evidence& evidence, const Stay& stay) {
  const Tally holders = evidence.of_threads(evidence.owner_threads(stay));
  return holders.total() > 0 && holders[Activity::kForWork] >= threshold::kThroughout * holders.total();
}

// It computes all the time, for fewer requests at once than it is given.
bool is_queued_at_peer(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  if (wait.far_end != FarEnd::kServer || wait.writing || evidence.is_brief()) return false;
  std::set<const Wait*> seen;
  std::set<Id> owners;
  std::set<int> unsampled;  // A process for each connection may have been left out of the sampling.
  for (const Stay& stay : total.stays) {
    const Wait* one = evidence.profile.wait_of(stay);
    if (!seen.insert(one).second) continue;
    for (const Owner& owner : one->owners) unsampled.insert(owner.pid);
    const std::vector<Id> threads = evidence.owner_threads(stay);
    owners.insert(threads.begin(), threads.end());
  }
  for (const Id thread : owners) unsampled.erase(evidence.recording.process_of(thread).pid);
  const Tally peer = evidence.of_threads(std::vector(owners.begin(), owners.end()));
  const double running = evidence.mean_threads(peer[Activity::kRunning]);
  const double at_work = running + evidence.mean_threads(peer[Activity::kMidWork]);
  return unsampled.empty() && running >= threshold::kBusyPart &&
         at_work <= threshold::kMost * evidence.mean_threads(total.weight);
}

}  // namespace

Cure cure_of(Meaning meaning) {
  switch (meaning) {
    case Meaning::kPool:
    case Meaning::kConnectionPool:
      return Cure::kFreePool;
    case Meaning::kBackOff:
      return Cure::kLimitRetries;
    case Meaning::kResolver:
      return Cure::kMendResolver;
    case Meaning::kMetadataLock:
      return Cure::kEndTableUse;
    case Meaning::kRowLock:
      return Cure::kEndTransaction;
    case Meaning::kLongPoll:
    case Meaning::kFuture:
    case Meaning::kUnknown:
      break;
  }
  return Cure::kUnknown;
}

const DiskLimit* disk_limit_on(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  const Survey* survey = evidence.profile.last_survey(evidence.process_of(total.typical.thread));
  const bool is_for_disk = wait.kind == WaitKind::kFile && wait.service.empty() &&
                           evidence.recording.samples[total.typical.sample].state == State::kUninterruptible;
  if (!is_for_disk || survey == nullptr || !survey->disk) return nullptr;
  return may_reach(*survey->disk, evidence.usage.split(evidence.threads).rates) ? &*survey->disk : nullptr;
}

Cure cure_of_wait(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  const Activities& activities = evidence.activities;
  if (activities.hidden_lock(total.typical) >= HiddenLock::kDatabaseRow) return Cure::kEndTransaction;
  if (disk_limit_on(evidence, total) != nullptr) return Cure::kRaiseDiskLimit;
  if (activities.blocks_event_loop(total.typical)) return Cure::kMoveOffEventLoop;
  if (const Cure cure = cure_of(activities.meaning(total.typical)); cure != Cure::kUnknown) return cure;
  if (is_queued_at_peer(evidence, total)) return Cure::kRelievePeer;
  if (is_pipe_kept_by_orphan(evidence, total.typical)) return Cure::kDoNotPassOnPipe;
  if (wait.kind == WaitKind::kFileLock && is_held_by_idle_process(evidence, total.typical))
    return Cure::kDoNotPassOnLock;
  if (wait.kind == WaitKind::kPipe && wait.writing && wait.unread_bytes) return Cure::kReadPipe;
  const bool is_contended =
      wait.is_for_lock() && !wait.owners.empty() && !wait.owner_exited && total.threads.size() > 1;
  return is_contended || activities.is_for_turn(total.typical) ? Cure::kLeaveLockSooner : Cure::kUnknown;
}

// Whatever else holds work up may be what the holders of the connections wait for.
bool has_only_unused_connections(const Evidence& evidence, Id process) {
  const auto is_used = [](const Peer& peer) { return peer.is_unix() || peer.unanswered > 0 || peer.bytes > 0; };
  const auto is_quiet = [&](const Survey* survey) {
    return (!survey->peers.empty() || survey->closed_connections > 0) && std::ranges::none_of(survey->peers, is_used);
  };
  const auto is_other_wait = [&](const WaitTotal& total) {
    return evidence.process_of(total.typical.thread) == process &&
           !is_pool(evidence.activities.meaning(total.typical)) && total.activity <= Activity::kSleep &&
           evidence.mean_threads(total.weight) >= threshold::kHalfAThread;
  };
  const std::vector<const Survey*>& surveys = evidence.profile.surveys(process);
  return !evidence.is_brief() && surveys.size() > 1 && std::all_of(surveys.begin() + 1, surveys.end(), is_quiet) &&
         !evidence.is_working() && std::ranges::none_of(evidence.waits, is_other_wait);
}

Id reentering_frame(const Evidence& evidence, std::span<const Stay> cycle) {
  for (const Stay& stay : cycle) {
    Id callee = kNone;
    for (const Id frame : evidence.recording.frames_of(evidence.stack_of(stay))) {
      const std::string& name = evidence.places.function_name(frame);
      if (evidence.places.is_script(frame)) callee = frame;
      if (callee != kNone && (has_role(name, Role::kFinalizer) || has_role(name, Role::kScriptSignalHandler)))
        return callee;
    }
  }
  return kNone;
}

bool is_pipe_kept_by_orphan(const Evidence& evidence, const Stay& stay) {
  const Wait* wait = evidence.profile.wait_of(stay);
  if (wait == nullptr || wait->writing || wait->far_end != FarEnd::kUnknown ||
      wait->object.find("pipe:") == std::string::npos)
    return false;
  const Process& own = evidence.recording.process_of(stay.thread);
  const std::vector<Id> writers = evidence.owner_threads(stay);
  const auto is_orphan = [&](Id thread) {
    const Process& writer = evidence.recording.process_of(thread);
    const Survey* its = evidence.profile.last_survey(evidence.process_of(thread));
    const Survey* ours = evidence.profile.last_survey(evidence.process_of(stay.thread));
    const bool is_younger =
        its != nullptr && ours != nullptr && its->started >= ours->started && its->started > Duration();
    const bool has_sampled_parent = std::ranges::count(evidence.recording.processes, writer.parent, &Process::pid) > 0;
    return is_younger && writer.pid != own.pid && writer.parent != own.parent && !has_sampled_parent;
  };
  return !writers.empty() && std::ranges::all_of(writers, is_orphan);
}

}  // namespace pausestack::report
