#include "report/wording/statement.h"

#include "report/findings/event_loop.h"
#include "report/wording/cure_text.h"
#include "report/wording/frame_text.h"
#include "report/wording/loop_text.h"
#include "report/wording/route_text.h"
#include "report/wording/sentences.h"
#include "report/wording/work_text.h"

namespace pausestack::report {
namespace {

constexpr size_t kFewestTellingPauses = 5;
constexpr size_t kLongestText = 360;  // Characters: four lines, so that the cure is on the fifth.

// " at deploy deploy.sh:14", if a script of one thread stayed at that line.
std::string script_line_text(const Evidence& asked) {
  std::set<Id> frames;
  for (const Stay& stay : asked.profile.history(asked.threads.front()))
    frames.insert(asked.places.own_frame(asked.recording.samples[stay.sample].stack));
  const Id frame = asked.threads.size() == 1 && frames.size() == 1 ? *frames.begin() : kNone;
  return frame != kNone && asked.places.is_script(frame) ? " at " + frame_text(asked.places, frame) : "";
}

// When the first finding is about a process that nobody asked for, this says how that comes into it.
std::string link_sentence(const Diagnosis& diagnosis) {
  const Evidence& asked = diagnosis.asked();
  if (!diagnosis.is_of_unasked(diagnosis.findings().front())) return {};
  const Tally& all = asked.all;
  const bool is_waiting_for_it = all[Activity::kMidWork] + all[Activity::kInput] > all[Activity::kForChild];
  // That a server's parent waits is no news.
  const bool is_its_worker = asked.recording.process_of(diagnosis.findings().front().threads.front()).name ==
                             asked.recording.process_of(asked.threads.front()).name;
  if (!is_waiting_for_it && (all[Activity::kForWork] > 0 || is_its_worker)) return {};
  return fmt::format("{} waits for {}{}. ", named_process(asked, asked.process_of(asked.threads.front())),
                     is_waiting_for_it ? "another process" : "what it has started", script_line_text(asked));
}

// Empty if the recording was not saved.
std::string report_command(const std::string& flags, const SavedAs& saved_as) {
  if (!saved_as) return {};
  return fmt::format("pausestack report {}{}", saved_as->empty() ? "" : *saved_as + " ", flags);
}

// If that process is in the recording, sampling it again would only show the same.
std::string command_for_process(const Evidence& evidence, int pid, const SavedAs& saved_as) {
  const auto sampled = std::ranges::find(evidence.threads_by_process, pid, [&](const auto& entry) {
    return evidence.recording.processes[entry.first].pid;
  });
  if (sampled == evidence.threads_by_process.end()) {
    const bool is_over =
        std::ranges::any_of(evidence.recording.runs, [](const Run& run) { return run.is_launch || run.is_instant; });
    return is_over ? "" : fmt::format("pausestack {}", pid);
  }
  if (saved_as && !evidence.is_brief()) return report_command(fmt::format("--process {}", pid), saved_as);
  return is_alive(evidence, sampled->first) ? fmt::format("pausestack {}", pid) : "";
}

std::string next_command(const Diagnosis& diagnosis, const Finding& finding, const Sentences& said,
                         const SavedAs& saved_as) {
  const Evidence& evidence = diagnosis.basis();
  if (!said.command.empty()) return said.command;
  if (std::string command = said.next_pid != 0 ? command_for_process(evidence, said.next_pid, saved_as) : "";
      !command.empty())
    return command;
  const std::string& flags = said.report_flags;
  if (flags.empty() || finding.threads.empty()) return {};
  // A line in the flags is of the typical stay, and a thread is the first.
  const Id process = evidence.process_of(finding.typical && !flags.starts_with("--thread") ? finding.typical->thread
                                                                                           : finding.threads.front());
  const int pid = evidence.recording.processes[process].pid;
  if (!saved_as) return evidence.is_brief() && is_alive(evidence, process) ? fmt::format("pausestack {}", pid) : "";
  // A thread that never ran is left out of the tables, unless it is named.
  const auto is_parked = [&](const Group& group) {
    return std::ranges::count(group.parked, finding.typical->thread) > 0;
  };
  if (finding.typical && !flags.starts_with("--process") && !flags.starts_with("--thread") &&
      std::ranges::any_of(evidence.profile.groups(), is_parked)) {
    const std::string of_process =
        evidence.recording.processes[process].unasked ? fmt::format("--process {} ", pid) : "";
    return report_command(
        fmt::format("{}--thread {} {}", of_process, evidence.recording.threads[finding.typical->thread].tid, flags),
        saved_as);
  }
  // A process that nobody asked for has to be named.
  const bool needs_pid =
      evidence.recording.processes[process].unasked && !flags.starts_with("--process") && flags != "--by process";
  return report_command(needs_pid ? fmt::format("--process {} {}", pid, flags) : flags, saved_as);
}

}  // namespace

Statement state_finding(const Diagnosis& diagnosis, const Finding& finding, const SavedAs& saved_as) {
  const Evidence& evidence = diagnosis.basis();
  const Sentences said = std::visit(Teller(evidence, finding), finding.details);
  const bool is_first = &finding == diagnosis.findings().data();
  const std::string lead_in = !finding.lead_in.empty() ? lead_in_text(evidence, finding)
                              : is_first               ? link_sentence(diagnosis)
                                                       : "";
  std::string text = lead_in + said.text;
  if (finding.cure == Cure::kComputeOffEventLoop) text += " That blocks the event loop.";
  if (finding.cure == Cure::kReturnToPool) text += " No connection is in use, so they have probably leaked.";
  for (const std::string& more : {said.far_end, beyond_text(evidence, finding)}) {
    if (lead_in.empty() || text.size() + more.size() <= kLongestText) text += more;
  }
  if (is_first && finding.kind != FindingKind::kIdle && finding.kind != FindingKind::kCrash)
    text += statement_sentence(evidence, finding) + progress_sentence(evidence, finding);
  if (const size_t pauses = evidence.profile.pauses().size();
      finding.kind == FindingKind::kHot && pauses < kFewestTellingPauses && !evidence.profile.is_from_core())
    text += fmt::format(" That is from only {}, so it may be chance.", count_of(pauses, "sample"));
  const EventLoop* loop = is_first && finding.lead_in.empty() ? find_resting_loop(evidence) : nullptr;
  if (loop != nullptr && !finding.is<found::Unexplained>() && !finding.is<found::FullPool>())
    text += " " + kept_alive_sentence(evidence, *loop);
  return {.text = std::move(text),
          .cure = cure_text(evidence, finding),
          .next = next_command(diagnosis, finding, said, saved_as)};
}

}  // namespace pausestack::report
