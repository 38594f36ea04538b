// Findings about waits and sleeps.
#include <fmt/ranges.h>

#include <algorithm>

#include "report/findings/cures.h"
#include "report/wording/route_text.h"
#include "report/wording/sentences.h"
#include "report/wording/task_text.h"

namespace pausestack::report {
namespace {

// "871, 872, 875: postgres: shop [local] UPDATE waiting". Servers say there what the request is.
std::string titles_text(const Evidence& evidence, std::span<const Id> threads) {
  constexpr size_t kMostPids = 4;
  const Id process = evidence.process_of(threads.front());
  if (evidence.threads_by_process.size() == 1 || evidence.threads_by_process.at(process).size() > 1) return {};
  if (threads.size() == 1) return fmt::format(" Its command is `{}`.", short_command(evidence, process));
  std::vector<int> pids;
  for (const Id thread : threads.first(std::min(threads.size(), kMostPids)))
    pids.push_back(evidence.recording.process_of(thread).pid);
  return fmt::format(" They are {}{}: `{}`.", fmt::join(pids, ", "), threads.size() > kMostPids ? ", ..." : "",
                     short_command(evidence, process));
}

std::string sleep_place(const Evidence& evidence, const WaitTotal& total) {
  return fmt::format("{} at {}", wait_phrase(evidence, total), wait_place(evidence, total, 56));
}

std::string loop_sentence(const Evidence& evidence, const Subject& who, const found::Sleeps& sleeps) {
  const Id process = evidence.process_of(sleeps.total->typical.thread);
  if (sleeps.is_repeated_command) {
    return fmt::format("Process {} sleeps and retries: it runs `{}` {} times a second.",
                       evidence.recording.processes[process].parent, short_command(evidence, process),
                       rate_text(sleeps.per_second));
  }
  if (sleeps.per_second == 0) return fmt::format("{} slept {}.", who.name, sleep_place(evidence, *sleeps.total));
  return fmt::format("{} slept and woke {}{} times a second, {}.", who.name, sleeps.is_lower_bound ? "at least " : "",
                     rate_text(sleeps.per_second), sleep_place(evidence, *sleeps.total));
}

// A tool of the program's own can see a lock that we cannot.
std::string command_for_wait(const Evidence& evidence, const WaitTotal& total) {
  const int pid = evidence.recording.process_of(total.typical.thread).pid;
  const HiddenLock hidden = evidence.activities.hidden_lock(total.typical);
  if (hidden != HiddenLock::kMonitor) return {};
  return command_for(evidence.places.runtime_on(evidence.stack_of(total.typical), Role::kMonitorWait)->stacks_command,
                     pid);
}

// The other process that a wait was for. 0 if it may have ended with the wait, as a child or a pipe's writer does.
int awaited_pid(const Evidence& evidence, const WaitTotal& total) {
  const Id thread = total.typical.thread;
  const Wait& usual = evidence.wait_of(total);
  if (const Peer* peer = peer_of_poll(evidence.profile, evidence.servers, total.typical)) return peer->process.pid;
  const Wait* wait = usual.far_end == FarEnd::kServer ? &usual : evidence.profile.wait_of(evidence.last_stay(thread));
  if (wait == nullptr || wait->kind != usual.kind || wait->owners.empty() || evidence.profile.has_ended(thread))
    return 0;
  return wait->owners.front().pid != evidence.recording.process_of(thread).pid ? wait->owners.front().pid : 0;
}

// A backend may queue behind another that only waits too. The holder is at the end of that queue.
Sentences tell_database_lock(const Evidence& evidence, const Finding& finding, const WaitTotal& total) {
  constexpr size_t kLongestQueue = 16;
  std::vector<const Owner*> ahead;
  for (Stay stay = total.typical; ahead.size() < kLongestQueue;) {
    const Wait* wait = evidence.profile.wait_of(stay);
    if (evidence.activities.hidden_lock(stay) < HiddenLock::kDatabaseRow || wait == nullptr || wait->owners.empty())
      break;
    ahead.push_back(&wait->owners.front());
    const std::vector<Id> threads = evidence.owner_threads(stay);
    if (threads.empty()) break;
    stay = evidence.last_stay(threads.front());
  }
  // A pid in that view is one of the server's own namespace, which need not be ours.
  const std::string command = "psql -xc 'select * from pg_stat_activity where xact_start is not null'";
  if (ahead.empty()) {
    std::string text = titles_text(evidence, finding.threads);
    if (!finding.other_pids.empty())
      text += fmt::format(" The holder may be {}, {}.", fmt::join(finding.other_pids, " or "), kIdleInTransaction);
    return {.text = text, .command = command};
  }
  // Its command ends with what it is doing, after the client's address.
  const auto backend_text = [](const Owner& backend) {
    const size_t end = backend.command.find_last_of("])");
    const std::string doing = trimmed(end == std::string::npos ? backend.command : backend.command.substr(end + 1));
    return fmt::format("{}{}{}", backend.pid, doing.empty() ? "" : ", ", clip(printable(doing), 48));
  };
  if (ahead.back()->command.ends_with(" waiting"))
    return {.text = fmt::format(" That is behind backend {}, which is not the holder.", backend_text(*ahead.back())),
            .command = command};
  const std::string queue = ahead.size() > 1 ? " Also in the way is " + backend_text(*ahead.front()) + "." : "";
  return {.text = fmt::format(" The holder is backend {}.{}", backend_text(*ahead.back()), queue), .command = command};
}

// Of many that wait for one thing, one that has come another way may be what the rest queue behind.
std::string odd_waiter_sentence(const Evidence& evidence, const WaitTotal& total) {
  constexpr size_t kLeastWaiters = 4;
  constexpr size_t kMostFrames = 32;
  if (evidence.activities.meaning(total.typical) != Meaning::kMetadataLock || total.threads.size() < kLeastWaiters)
    return {};
  std::map<Id, std::set<Id>> threads;  // By function.
  std::map<Id, Id> last_stacks;        // By thread.
  for (const Stay& stay : total.stays) last_stacks[stay.thread] = evidence.stack_of(stay);
  for (const auto& [thread, stack] : last_stacks) {
    for (const Id frame : evidence.places.own_frames(stack, kMostFrames))
      threads[evidence.places.key(frame, Grain::kFunction)].insert(thread);
  }
  for (const auto& [thread, stack] : last_stacks) {
    const std::vector<Id> frames = evidence.places.own_frames(stack, kMostFrames);
    const auto own = std::ranges::find_if(frames.rbegin(), frames.rend(), [&](Id frame) {
      return threads.at(evidence.places.key(frame, Grain::kFunction)).size() == 1;
    });
    if (own != frames.rend())
      return fmt::format(" One of them came from {}.", clip(function_text(evidence.places, *own), 48));
  }
  return {};
}

std::string missing_holder_sentence(const Evidence& evidence, const found::HeldUp& what) {
  if (what.holder_task != nullptr) {
    return fmt::format(" The holder is probably {}, which is suspended at {}.", task_name(*what.holder_task),
                       stack_place(evidence.places, what.holder_task->stack));
  }
  if (!evidence.wait_of(what.total).is_shared)
    return " No thread is in a block that takes it, so its holder has probably ended or failed to release it.";
  if (!what.are_sharers_in_sight) return " No process that was sampled is in a block that takes it.";
  if (!what.lost)
    return " No process is in a block that takes it, so its holder has probably died or failed to release it.";
  return fmt::format(" No process is in a block that takes it. Its holder has probably died: {}.",
                     what.lost->status ? fmt::format("child {} has, {}", what.lost->pid, death_text(*what.lost->status))
                                       : fmt::format("worker {} has replaced one", what.lost->pid));
}

}  // namespace

Sentences Teller::operator()(const found::HeldUp& what) const {
  const WaitTotal& total = what.total;
  const bool is_throughout = finding_.kind == FindingKind::kBlocked ||
                             (finding_.kind == FindingKind::kSaturated && finding_.aspect == Aspect::kHang);
  // Which of a scheduler's threads polls for its tasks is of no interest.
  const bool is_for_tasks = evidence_.wait_of(total).is_private_poll && !evidence_.tasks.empty();
  const Subject who =
      is_for_tasks ? subject_of(evidence_, evidence_.threads_by_process.at(evidence_.process_of(total.typical.thread)))
                   : who_;
  std::string text = evidence_.profile.is_from_core() ? fmt::format("{} {} waiting", who.name, who.was())
                     : is_throughout                  ? fmt::format("{} {} blocked throughout", who.name, who.was())
                                                      : fmt::format("{} waited {}", who.name, its_time());
  const bool tells_of_request = what.is_in_request && !evidence_.wait_of(total).is_for_lock();
  if (what.disk_limit != nullptr) {
    const DiskLimit& disk = *what.disk_limit;
    return {fmt::format("{} for the disk, in {}. The cgroup {} limits that: {} has `{}`.", text,
                        clip(printable(evidence_.wait_of(total).call), 24), clip(printable(disk.cgroup), 48),
                        clip(printable(disk.setting), 40), clip(printable(disk.value), 64)),
            wait_flags(evidence_, total)};
  }
  // The database's own functions say nothing to its user.
  if (evidence_.activities.hidden_lock(total.typical) >= HiddenLock::kDatabaseRow) {
    Sentences said = tell_database_lock(evidence_, finding_, total);
    said.text = fmt::format("{} {}.{}", text, wait_phrase(evidence_, total), said.text);
    said.command = live_command(said.command);
    return said;
  }
  text += fmt::format(
      "{} {}, {}at {}.",
      tells_of_request && finding_.lead_in.size() <= 1 && finding_.limit == Limit::kAbsent ? " in mid-request," : "",
      wait_phrase(evidence_, total), total.lines > 1 ? fmt::format("from {} lines, most ", total.lines) : "",
      wait_place(evidence_, total, finding_.lead_in.empty() ? 64 : 48));
  if (what.lacks_holder) text += missing_holder_sentence(evidence_, what);
  if (evidence_.activities.blocks_event_loop(total.typical)) {
    const bool has_workers = places_.runtime_on(evidence_.stack_of(total.typical), Role::kTaskScheduler) != nullptr;
    text += fmt::format(" That stalls the event loop: no other task runs {}meanwhile.",
                        has_workers ? "on that worker " : "");
  }
  text += odd_waiter_sentence(evidence_, total);
  if (what.call_to_itself != nullptr) {
    const Hop& call = *what.call_to_itself;
    const bool is_own = std::ranges::count(call.threads, total.typical.thread) > 0;
    text += is_own ? " That is this same server, which has no worker free to answer."
                   : fmt::format(" That leads to {}, waiting for this same server, which has no worker free to answer.",
                                 subject_of(evidence_, call.threads).name);
    return {text, wait_flags(evidence_, total)};
  }
  const std::string owners = total.objects == 1 ? owners_sentence(evidence_, total) : "";
  std::string far_end;
  if (what.may_be_long_poll) {
    text +=
        " That server has read the request and is idle. This is healthy if it is a long poll, as for a queue's next "
        "message.";
  } else if (is_pipe_kept_by_orphan(evidence_, total.typical)) {
    text += " That is no child of its own: it has inherited the pipe from one that has ended.";
  } else if (evidence_.wait_of(total).far_end == FarEnd::kServer) {
    far_end = owners;
  } else {
    text += owners;
  }
  if (tells_of_request && owners.empty() && finding_.lead_in.empty()) text += titles_text(evidence_, finding_.threads);
  return {text, wait_flags(evidence_, total), live_command(command_for_wait(evidence_, total)),
          awaited_pid(evidence_, total), far_end};
}

Sentences Teller::operator()(const found::MajorFaults& what) const {
  return {fmt::format("{} waited {} for {} major page faults a second, which read a disk or swap, at {}.", who_.name,
                      its_time(), rate_text(what.per_second), wait_place(evidence_, what.total, 50))};
}

Sentences Teller::operator()(const found::GlobalLock& what) const {
  std::string text = fmt::format("{} waited {} for {}, as only one thread at a time runs {}.", who_.name, its_time(),
                                 clip(printable(evidence_.wait_of(*what.total).object), 40), what.runtime->language);
  if (const std::string doing = doing_phrase(evidence_, *what.total); !doing.empty()) {
    const std::string thread =
        what.only_holder != kNone ? fmt::format(", thread {},", recording_.threads[what.only_holder].tid) : "";
    text += fmt::format(" Its holder{} was {}.", thread, doing);
  }
  return {text, "--state running"};
}

Sentences Teller::operator()(const found::SlowPeer& what) const {
  const Peer peer = what.server->slow_peer.value_or(PeerWait()).peer;
  const std::string waited = finding_.kind == FindingKind::kBlocked
                                 ? fmt::format("{} blocked in the middle of work, waiting", who_.was())
                                 : "waited";
  const std::string place = what.tasks != nullptr ? ", at " + task_place(evidence_, what.tasks->first(), 48)
                            : finding_.typical
                                ? ", at " + calls_text(places_, places_.own_frames(finding_.stack, 3), 48)
                                : "";
  const std::string how_long = peer.is_unix() ? "" : ", for up to " + duration_text(peer.oldest);
  return {
      .text = fmt::format("{} {} for {}{}: {} of {} to it had sent and had no answer{}.", who_.name, waited,
                          peer_text(peer), place, peer.unanswered, count_of(peer.connections, "connection"), how_long),
      .next_pid = peer.process.pid};
}

Sentences Teller::operator()(const found::InputWait& what) const {
  const WaitTotal& total = *what.total;
  const Wait& wait = evidence_.wait_of(total);
  std::string text = fmt::format("{} waited for {} {}, at {}.", who_.name,
                                 wait.far_end == FarEnd::kTerminal ? "input from the terminal" : "standard input",
                                 its_time(), wait_place(evidence_, total, 40));
  if (const std::string writers = owners_text(recording_, wait, total.typical.thread); !writers.empty()) {
    const std::string doing = doing_phrase(evidence_, total);
    text += fmt::format(" That comes from {}{}.", writers, doing.empty() ? "" : ", which was " + doing);
  }
  return {text};
}

Sentences Teller::operator()(const found::RetryLoop& what) const {
  const std::string loop = loop_sentence(evidence_, who_, what.sleeps);
  if (what.file != nullptr) {
    return {.text = fmt::format("{} It has {} open, which is locked by {}.", loop, clip(printable(what.file->path), 80),
                                process_text(what.file->holder)),
            .next_pid = what.file->holder.pid};
  }
  return {fmt::format(
              "{} Meanwhile {} TCP connections a second were refused or failed here, so it probably tries to connect.",
              loop, rate_text(what.failures_per_second)),
          wait_flags(evidence_, *what.sleeps.total)};
}

Sentences Teller::operator()(const found::Sleeping& what) const {
  using Pattern = found::Sleeping::Pattern;
  const WaitTotal& total = *what.sleeps.total;
  Sentences said{.report_flags = wait_flags(evidence_, total)};
  switch (what.pattern) {
    case Pattern::kWithinWork:
      said.text = fmt::format("{} slept {}, {}.", who_.name, its_time(), sleep_place(evidence_, total));
      break;
    case Pattern::kLoop:
      said.text = loop_sentence(evidence_, who_, what.sleeps) + " What it waits for between sleeps cannot be seen.";
      break;
    case Pattern::kProbableLoop:
      said.text = loop_sentence(evidence_, who_, what.sleeps) + " So short a sleep is probably one of many.";
      break;
    case Pattern::kOneSleep:
      said.text = fmt::format("{} slept throughout, {}.", who_.name, sleep_place(evidence_, total));
      break;
  }
  const Survey* survey = evidence_.profile.last_survey(evidence_.process_of(total.typical.thread));
  if (finding_.cure == Cure::kLimitRetries && survey != nullptr && survey->peers.size() == 1)
    said.text += fmt::format(" It is connected only to {}.", peer_text(survey->peers.front()));
  return said;
}

}  // namespace pausestack::report
