#include "report/views/core_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/analysis/coverage.h"
#include "report/analysis/timeline.h"
#include "report/views/frame_table.h"

namespace pausestack::report {
namespace {

constexpr size_t kMostUnreadNames = 3;

// As by a watchdog. The thread that took the signal then did nothing wrong.
bool was_killed(const Recording& recording, const Crash& crash) {
  return crash.sender && *crash.sender != recording.process_of(crash.thread).pid;
}

std::string crash_text(const Recording& recording, const Crash& crash) {
  const std::string signal = printable(crash.signal);
  const int tid = recording.threads[crash.thread].tid;
  if (was_killed(recording, crash)) {
    const std::string sender = *crash.sender == 0 ? "outside" : fmt::format("process {}", *crash.sender);
    return fmt::format("killed by {} from {}, which thread {} took.", signal, sender, tid);
  }
  const std::string address = crash.address ? fmt::format(" at address {:#x}", *crash.address) : "";
  return fmt::format("crashed with {}{} in thread {}.", signal, address, tid);
}

std::string basis_text(const Profile& profile, const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::kDeadlocked)
    return "The verdict rests on the locks' owners at that instant: they form a cycle, with no timeout.";
  if (verdict.kind == Verdict::Kind::kStuck) {
    return fmt::format("The verdict rests on every thread being in a wait, which may have been brief.{}",
                       verdict.may_be_idle ? " It may have been idle." : "");
  }
  const auto running = std::ranges::count_if(chosen_stays(profile, true), [&](const Stay& stay) {
    return profile.recording().samples[stay.sample].state == State::kRunning;
  });
  return fmt::format("The verdict rests on {} running. One instant cannot tell work from an endless loop.",
                     count_of(running, "thread"));
}

void print_crash_place(std::ostream& out, const Profile& profile, const Crash& crash, const Look& look) {
  const std::vector<Stay>& history = profile.history(crash.thread);
  const Id stack = history.empty() ? kNone : profile.recording().samples[history.back().sample].stack;
  FrameTable table(profile.places(), look);
  if (stack != kNone) table.add("    ", profile.places().own_frame(stack));
  table.print(out);
}

void print_gaps(std::ostream& out, const Recording& recording, const Look& look) {
  if (std::ranges::any_of(recording.runs, &Run::is_truncated))
    out << "The core file is truncated. A note at the end says what is missing.\n";
  const std::vector<Id> unread = unread_modules(recording);
  if (unread.empty()) return;
  std::vector<std::string> names;
  for (const Id id : std::span(unread).first(std::min(unread.size(), kMostUnreadNames)))
    names.push_back(printable(base_name(recording.modules[id].path)));
  if (names.size() < unread.size()) names.push_back(fmt::format("{} more", unread.size() - names.size()));
  print_wrapped(out, look,
                fmt::format("Frames are unnamed or missing for want of the right {}. A note at the end says why.",
                            fmt::join(names, ", ")),
                2);
}

}  // namespace

bool has_own_fault(const Profile& profile) {
  return profile.crash() != nullptr && !was_killed(profile.recording(), *profile.crash());
}

std::string core_headline(const Profile& profile, const Verdict& verdict) {
  if (const Crash* crash = profile.crash()) return crash_text(profile.recording(), *crash);
  const size_t cores = profile.recording().runs.size();
  return fmt::format("{}. {} {}.", name_of(verdict.kind), count_of(verdict.threads, "thread"),
                     cores == 1 ? "at one instant, from a core file" : fmt::format("in {} core files", cores));
}

void print_core_details(std::ostream& out, const Profile& profile, const Verdict& verdict, const Look& look) {
  if (verdict.kind == Verdict::Kind::kNoSamples) return;
  const Crash* crash = profile.crash();
  const bool is_own_fault = has_own_fault(profile);
  if (is_own_fault) print_crash_place(out, profile, *crash, look);
  if (crash == nullptr) {
    print_wrapped(out, look, basis_text(profile, verdict), 2);
  } else if (!is_own_fault || verdict.kind == Verdict::Kind::kDeadlocked) {
    print_wrapped(out, look, fmt::format("It was {}. {}", name_of(verdict.kind), basis_text(profile, verdict)), 2);
  }
  print_gaps(out, profile.recording(), look);
}

}  // namespace pausestack::report
