// Findings that all who could move are waiting for each other, though no lock shows it.
#include <fmt/ranges.h>

#include "report/findings/thresholds.h"
#include "report/profile/library_call.h"
#include "report/wording/sentences.h"
#include "report/wording/task_text.h"
#include "report/wording/work_text.h"

namespace pausestack::report {
namespace {

WaitTotal total_of(const Evidence& evidence, const Stay& stay) {
  return {.activity = evidence.activities.of(stay), .typical = stay, .stays = {stay}};
}

// "on a condition variable at take jobs.cpp:10".
std::string wait_and_place(const Evidence& evidence, const Stay& stay) {
  const Wait& wait = *evidence.profile.wait_of(stay);
  const std::string how = wait.kind == WaitKind::kSemaphore ? "on a semaphore"
                          : wait.kind == WaitKind::kPipe    ? (wait.writing ? "to write to a pipe" : "to read a pipe")
                                                            : wait_phrase(evidence, total_of(evidence, stay));
  return fmt::format("{} at {}", how, place_with_call(evidence.places, evidence.stack_of(stay), 48));
}

std::string lost_sentence(const found::LostWorker& lost) {
  if (!lost.status) {
    return fmt::format(
        " Its worker {} started {}later than the other{}: one has probably died and been replaced, and its job is "
        "lost.",
        lost.pid, lost.lateness >= threshold::kLateStart ? duration_text(lost.lateness) + " " : "",
        lost.peers > 1 ? fmt::format(" {}", lost.peers) : "");
  }
  return fmt::format(" Its child {} has died, {}.", lost.pid, death_text(*lost.status));
}

// The most threads that wait at one place, among the user's own if there are such.
std::vector<Stay> largest_crowd(const Evidence& evidence, std::span<const Stay> stays, Id except) {
  std::map<WaitSite, std::vector<Stay>> by_site;
  for (const Stay& stay : stays) {
    if (stay.thread != except) by_site[wait_site(evidence.places, evidence.stack_of(stay))].push_back(stay);
  }
  const auto largest = std::ranges::max_element(by_site, {}, [&](const auto& entry) {
    return std::pair(evidence.places.has_own_frame(evidence.stack_of(entry.second.front())), entry.second.size());
  });
  return largest != by_site.end() ? largest->second : std::vector<Stay>();
}

std::string tasks_sentence(const Evidence& evidence, const TaskGroup& group) {
  return fmt::format(" {} {} {} at {}.", subject_of_tasks(evidence, group.first(), group.tasks.size()),
                     group.tasks.size() == 1 ? "was" : "were", task_activity_text(evidence.recording, group),
                     task_place(evidence, group.first(), 48));
}

// Those who should have ended the main thread's wait.
std::string wakers_sentence(const Evidence& evidence, const found::Nobody& what, const Stay& main) {
  if (what.lost) return lost_sentence(*what.lost);
  if (const std::vector<Stay>& pool = what.starved_pool; !pool.empty()) {
    return fmt::format(
        " {} for a future, at {}.",
        pool.size() == 1 ? "A pool's only worker waits" : fmt::format("Each of a pool's {} workers waits", pool.size()),
        place_with_call(evidence.places, evidence.stack_of(pool.front()), 48));
  }
  if (what.joined) {
    const auto is_alike = [&](const Stay& stay) { return evidence.stack_of(stay) == evidence.stack_of(*what.joined); };
    const auto more = std::ranges::count_if(what.enclosure.endless, is_alike) - 1;
    return fmt::format(" That thread waits {}{}.", wait_and_place(evidence, *what.joined),
                       more > 0 ? fmt::format(", as {} {} more", more == 1 ? "does" : "do", more) : "");
  }
  if (what.tasks != nullptr) return tasks_sentence(evidence, *what.tasks);
  const std::vector<Stay> crowd = largest_crowd(evidence, what.enclosure.endless, main.thread);
  if (crowd.empty()) return what.enclosure.timers.empty() ? " It has no other thread and no child." : "";
  std::vector<Id> threads;
  for (const Stay& stay : crowd) threads.push_back(stay.thread);
  const Subject who = subject_of(evidence, threads);
  return fmt::format(" {} {} waiting{}, {}.", who.name, who.was(), what.has_main_ended ? "" : " too",
                     wait_and_place(evidence, crowd.front()));
}

// "heat (41) on node7".
std::string members_text(const Evidence& evidence, std::span<const Id> threads) {
  const std::vector<Run>& runs = evidence.recording.runs;
  std::set<std::string> hosts;
  for (const Id thread : threads)
    hosts.insert(clip(printable(runs[evidence.recording.process_of(thread).run].host), 32));
  const bool has_several_hosts = std::ranges::count(runs, runs.front().host, &Run::host) < std::ssize(runs);
  return subject_of(evidence, threads).name +
         (has_several_hosts ? " on " + listed({hosts.begin(), hosts.end()}, 3, ", ", ", ...") : "");
}

std::string camp_text(const Evidence& evidence, const found::Rendezvous::Camp& camp) {
  return fmt::format("{} stayed in {} at {}", members_text(evidence, camp.threads),
                     clip(function_text(evidence.places, camp.call), 40),
                     clip(frame_text(evidence.places, camp.caller), 64));
}

}  // namespace

Sentences Teller::operator()(const found::PipeCycle& what) const {
  const Wait& first = *evidence_.profile.wait_of(what.first);
  const Wait& second = *evidence_.profile.wait_of(what.second);
  const std::string_view stream = second.kind == WaitKind::kPipe ? "pipe" : "socket";
  const std::string one = named_process(evidence_, evidence_.process_of(what.first.thread));
  const std::string other = named_process(evidence_, evidence_.process_of(what.second.thread));
  const std::string awaited = first.kind == WaitKind::kChild ? "for its child to end"
                                                             : fmt::format("in {} for its peer", printable(first.call));
  return {fmt::format(
      "{} and {} wait for each other. The first waits {}, at {}. The second waits {}, at {}.{}", one, other, awaited,
      place_with_call(places_, evidence_.stack_of(what.first), 48),
      second.writing ? fmt::format("to write to a full {} that the first should read", stream)
                     : fmt::format("to read a {} that the first should write to or close", stream),
      place_with_call(places_, evidence_.stack_of(what.second), 32),
      what.left_behind ? " It is a fork, and lacks " + left_behind_text(evidence_, *what.left_behind) + "." : "")};
}

Sentences Teller::operator()(const found::Nobody& what) const {
  constexpr std::string_view kHung = " Nobody is left to wake it, and nothing can come in from outside: it is hung.";
  if (!what.main) {
    const std::string others = what.tasks != nullptr ? tasks_sentence(evidence_, *what.tasks) : "";
    return {trimmed(tasks_sentence(evidence_, *what.main_task)) + others +
            std::string(what.is_proven ? kHung
                        : what.listens ? " If they wait for what its clients bring, it is idle. If not, it is hung."
                                       : " Only a timer can still end that. If none does, it is hung.")};
  }
  const bool is_alone = evidence_.threads_by_process.size() == 1;
  const std::string who =
      is_alone ? "Its main thread"
               : "The main thread of " + named_process(evidence_, evidence_.process_of(what.main->thread));
  std::string text =
      what.has_main_ended
          ? fmt::format("{} has ended, perhaps by an exception, but it cannot exit while other threads live.", who)
          : fmt::format("{} waits with no timeout, {}.", who, wait_and_place(evidence_, *what.main));
  text += wakers_sentence(evidence_, what, *what.main);
  if (what.killing_limit != nullptr) {
    const MemoryLimit& memory = *what.killing_limit;
    return {fmt::format("{} The OOM killer has at some time ended {} in its cgroup, whose limit is {}.", text,
                        count_of(memory.kills, "process"), memory_text(memory.limit))};
  }
  if (what.is_proven) return {text + std::string(kHung)};
  if (what.lost) return {text};
  const std::vector<Stay> timers = largest_crowd(evidence_, what.enclosure.timers, kNone);
  text += timers.empty() ? " Only a signal can still end that. If none is to come, it is hung."
                         : fmt::format(" Only the timer at {} can still end that. If it does not, the program is hung.",
                                       place_with_call(places_, evidence_.stack_of(timers.front()), 40));
  return {.text = text, .command = longer_recording_command()};
}

Sentences Teller::operator()(const found::Rendezvous& what) const {
  constexpr size_t kMostCamps = 3;
  std::vector<std::string> camps;
  for (const found::Rendezvous::Camp& camp : what.camps) camps.push_back(camp_text(evidence_, camp));
  const std::string where = listed(camps, kMostCamps, ". ", ". More stayed elsewhere");
  if (!what.stragglers.empty()) {
    const Stay& last = evidence_.last_stay(what.stragglers.front());
    const std::string doing = what.their_work ? "running in " + calls_text(places_, what.their_work->place.frames, 48)
                              : evidence_.profile.wait_of(last) != nullptr
                                  ? "waiting " + wait_and_place(evidence_, last)
                                  : "elsewhere";
    return {
        fmt::format("{} kept the other ranks waiting, {}. {}.", members_text(evidence_, what.stragglers), doing, where),
        fmt::format("--process {}", pid_of(what.stragglers.front()))};
  }
  if (what.camps.size() == 1) {
    return {where +
            ". That is waiting, however busy it looks: for ranks that were not sampled, or for the network. Record "
            "on every host, and give `pausestack report` all the files."};
  }
  if (finding_.kind == FindingKind::kBlocked)
    return {where + ". Each waits for the others to make the same call, so they are hung, however busy they look."};
  if (!evidence_.is_brief())
    return {where + ". They are hung, unless one of them waits for a rank that was not sampled."};
  return {.text = where + ". If they stay in different calls, they are hung.", .command = longer_recording_command()};
}

}  // namespace pausestack::report
