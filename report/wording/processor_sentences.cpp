// Findings about running time.
#include <fmt/ranges.h>

#include <algorithm>

#include "report/findings/thresholds.h"
#include "report/wording/sentences.h"
#include "report/wording/work_text.h"

namespace pausestack::report {
namespace {

// Without stacks in the kernel, the counters are all that names the calls.
std::string calls_sentence(const Rates& rates, std::span<const CallTotal> sampled = {},
                           std::span<const Id> threads = {}) {
  const auto on_file = [&](bool is_read) {
    const auto found = std::ranges::find_if(sampled, [&](const CallTotal& total) {
      return total.per_second && total.is_read() == is_read && total.object.starts_with('/') &&
             total.stays.size() > 2 && std::ranges::count(threads, total.threads.front()) > 0;
    });
    return found != sampled.end() ? (is_read ? " from " : " to ") + path_text(found->object) : "";
  };
  std::vector<std::string> parts;
  if (rates.reads >= threshold::kLeastCalls || rates.bytes_read >= threshold::kLeastBytes)
    parts.push_back(
        fmt::format("{} read calls ({}{})", rate_text(rates.reads), size_text(rates.bytes_read), on_file(true)));
  if (rates.writes >= threshold::kLeastCalls || rates.bytes_written >= threshold::kLeastBytes)
    parts.push_back(
        fmt::format("{} write calls ({}{})", rate_text(rates.writes), size_text(rates.bytes_written), on_file(false)));
  return parts.empty() ? "" : fmt::format(" It made {} a second.", fmt::join(parts, " and "));
}

}  // namespace

Sentences Teller::operator()(const found::Throttled& what) const {
  const Cgroup& cgroup = *what.cgroup;
  const double cores = std::chrono::duration<double>(cgroup.quota) / cgroup.period;
  return {fmt::format("{} {} throttled {}: the cgroup {} allows {:.2f} {} ({} in every {}).", who_.name, who_.was(),
                      its_time(), clip(printable(cgroup.path), 120), cores, cores < 1 ? "of a core" : "cores",
                      duration_text(cgroup.quota), duration_text(cgroup.period))};
}

Sentences Teller::operator()(const found::Queued& what) const {
  const Survey& survey = *what.survey;
  std::string text = fmt::format("{} queued for a processor {}", who_.name, its_time());
  if (what.is_pinned) {
    text += fmt::format(": {} affinity allows only CPU {} of {}", who_.its(), clip(printable(survey.cpus), 24),
                        survey.host_cpus);
  } else if (survey.cpu_count > 0) {
    text += fmt::format(" on a machine with {}", count_of(survey.cpu_count, "core"));
  }
  if (what.crowds_itself) {
    text += fmt::format(", and {:.1f} threads of {} own wanted to run.", evidence_.working(), who_.its());
    if (what.spinner != kNone) {
      text += fmt::format(
          " That is more threads than cores, and {} of their running time went on spinning for each other, in {}.",
          percent(what.spinning_part), clip(module_text(recording_, recording_.frames[what.spinner]), 40));
    }
  } else if (what.rival != nullptr) {
    text += fmt::format(", behind {} of other processes, such as {}.", count_of(survey.rival_threads, "thread"),
                        process_text(*what.rival));
  } else {
    text += ", behind a load that could not be seen from here.";
  }
  if (survey.niceness > 0) text += fmt::format(" Its nice value is {}.", survey.niceness);
  return {text};
}

Sentences Teller::operator()(const found::Spinning& what) const {
  const std::string call = what.call != kNone ? ", in " + library_function_text(places_, what.call) : "";
  const std::string file =
      what.ended != nullptr ? fmt::format(" It is at the end of {}.", path_text(what.ended->path)) : "";
  return {
      fmt::format("{} {} spinning at {}{}: the loop keeps coming back to the same state, so it makes no progress.{}",
                  who_.name, who_.was(), calls_text(places_, std::array{what.frame}, 50), call, file),
      around_flags(places_, what.frame)};
}

Sentences Teller::operator()(const found::KernelTime& what) const {
  std::string text = fmt::format("{} spent {} in the kernel", who_.name, finding_.weight ? its_time() : "time");
  if (finding_.kind == FindingKind::kPageFaults) {
    const bool is_major = what.rates.major_faults > what.rates.minor_faults;
    text += fmt::format(", on {} {} page faults a second.",
                        rate_text(is_major ? what.rates.major_faults : what.rates.minor_faults),
                        is_major ? "major" : "minor");
  } else {
    if (what.kernel.call != kNone) text += ", mostly in " + clip(function_text(places_, what.kernel.call), 40);
    const CallTotal* call = evidence_.calls.empty() ? nullptr : &evidence_.calls.front();
    if (call != nullptr && call->object.starts_with('/') && call->weight > threshold::kMost * what.kernel.weight)
      text += what.kernel.call != kNone ? " on " + path_text(call->object) : ", mostly in " + call_text(*call);
    if (!what.kernel.path.empty())
      text += fmt::format(" (the kernel's {})", clip(function_text(places_, what.kernel.path.front()), 40));
    text += "." + calls_sentence(what.rates);
  }
  text += " " + (what.work ? work_sentence(evidence_, what.work) : "With sudo, it would have stacks there.");
  return {text, work_flags(places_, what.work)};
}

Sentences Teller::operator()(const found::HotCode& what) const {
  const std::string glimpsed = fmt::format("{} running{}", who_.was(), what.was_held_back ? " or ready to run" : "");
  const std::string start = evidence_.profile.is_from_core()
                                ? fmt::format("{} {} running.", who_.name, who_.was())
                                : fmt::format("{} {} {}.", who_.name, evidence_.is_brief() ? glimpsed : "ran",
                                              time_phrase(evidence_, what.running_weight, finding_.threads));
  return {
      start + " " +
          (what.work ? work_sentence(evidence_, what.work) : "No stack could be taken; a note at the end says why.") +
          calls_sentence(what.rates, evidence_.calls, finding_.threads),
      work_flags(places_, what.work)};
}

Sentences Teller::operator()(const found::SlowSafepoint& what) const {
  const std::string how_long =
      finding_.kind == FindingKind::kBlocked || evidence_.is_brief()
          ? "Throughout,"
          : fmt::format("For {} of the time, up to {} at once,", percent(what.share), duration_text(what.longest));
  const std::string place =
      finding_.stack != kNone ? ": it was running in " + calls_text(places_, places_.own_frames(finding_.stack, 2), 64)
                              : "";
  const Thread& laggard = recording_.threads[what.laggard];
  return {fmt::format("{} all {} threads were held at a safepoint, which waited for thread {} ({}) to stop{}.",
                      how_long, what.runtime->language, laggard.tid, clip(printable(laggard.name), 32), place),
          fmt::format("--thread {}", laggard.tid)};
}

Sentences Teller::operator()(const found::GarbageCollection& what) const {
  const bool is_roomy = what.least_used > 0 && static_cast<double>(what.least_used) <
                                                   threshold::kRoomyHeap * static_cast<double>(what.heap_limit);
  const std::string_view cause = finding_.cure == Cure::kGrowHeap ? "Its heap is nearly full"
                                 : is_roomy                       ? "It makes garbage quickly"
                                            : "It makes garbage quickly, or its heap is nearly full";

  std::string heap;
  if (what.least_used > 0) {
    const std::string least =
        memory_text(what.least_used) != memory_text(what.most_used) ? memory_text(what.least_used) + " to " : "";
    heap = fmt::format(": {}{} in use, of a limit of {}", least, memory_text(what.most_used),
                       memory_text(what.heap_limit));
  } else if (what.heap_limit > 0) {
    heap = fmt::format("; its limit is {}", memory_text(what.heap_limit));
  }
  return {.text = fmt::format(
              "{} spent {} of its running time on garbage collection, which kept {:.1f} threads busy. {}{}.",
              subject_of(evidence_, evidence_.threads_by_process.at(what.process)).name, percent(what.part),
              evidence_.mean_threads(finding_.weight.value_or(0)), cause, heap),
          .command = what.runtime != nullptr
                         ? command_for(what.runtime->heap_command, recording_.processes[what.process].pid)
                         : ""};
}

}  // namespace pausestack::report
