#include "report/views/caveats_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "report/analysis/coverage.h"
#include "report/text.h"
#include "report/views/core_text.h"
#include "report/views/stack_text.h"

namespace pausestack::report {
namespace {

constexpr size_t kMostNames = 3;

template <typename PathOf>
std::string list_names(const std::vector<Id>& ids, PathOf path_of) {
  std::vector<std::string> names;
  for (const Id id : std::span(ids).first(std::min(ids.size(), kMostNames)))
    names.push_back(printable(base_name(path_of(id))));
  if (ids.size() > kMostNames) names.push_back(fmt::format("{} more", ids.size() - kMostNames));
  return fmt::to_string(fmt::join(names, ", "));
}

// A program that is started through a link has another name than its file.
std::string module_name(const Recording& recording, Id module) {
  std::string file(base_name(recording.modules[module].path));
  const auto process = std::ranges::find(recording.processes, module, &Process::program);
  if (process == recording.processes.end() || file.find(process->name) != std::string::npos) return file;
  return fmt::format("{} (run as {})", file, base_name(process->name));
}

void add_stack_caveats(const Coverage& coverage, std::vector<std::string>& list) {
  std::vector<std::string> reasons;
  for (const auto& [end, share] : coverage.incomplete) {
    reasons.push_back(coverage.incomplete.size() == 1 ? std::string(end_text(end))
                                                      : fmt::format("{} ({})", end_text(end), percent(share)));
  }
  if (!reasons.empty()) {
    list.push_back(fmt::format("{} of stacks are incomplete, so outer lines may read low: {}.",
                               percent(coverage.incomplete_share()), fmt::join(reasons, "; ")));
  }
  if (coverage.guessed > 0) {
    list.push_back(fmt::format("{} of stacks have a guessed frame, which is marked where it is shown.",
                               percent(coverage.guessed)));
  }
}

void add_symbol_caveats(const Recording& recording, const Coverage& coverage, std::vector<std::string>& list) {
  for (const Id id : unread_modules(recording)) {
    const Module& module = recording.modules[id];
    list.push_back(fmt::format("{}: {}.", printable(module.path), printable(module.problem)));
  }
  if (!coverage.without_lines.empty()) {
    list.push_back(fmt::format(
        "No line numbers for {}. Build with -g or install its debug package, or use --debug-dir or --debuginfod.",
        list_names(coverage.without_lines, [&](Id id) { return module_name(recording, id); })));
  }
  if (coverage.rust_without_lines != kNone) {
    list.push_back(fmt::format(
        "No line numbers or inlined calls for {}. Build it with `debug = true` in its Cargo profile, or with rustc -g.",
        printable(module_name(recording, coverage.rust_without_lines))));
  }
  for (const Id id : coverage.with_problems) {
    const Module& module = recording.modules[id];
    list.push_back(fmt::format("{}: {}.", printable(base_name(module.path)), printable(module.problem)));
  }
  if (!coverage.newer_sources.empty()) {
    list.push_back(fmt::format(
        "The source of {} is newer than the {}, so the text shown may be of other lines.",
        list_names(coverage.newer_sources, [&](Id id) -> const std::string& { return recording.files[id]; }),
        recording.files[coverage.newer_sources.front()].ends_with(".py") ? "process" : "binary"));
  }
  if (coverage.lacks_goroutines)
    list.emplace_back(
        "Goroutines that wait are on no thread. They are listed only if the process outlives the sampling.");
}

std::string perf_map_advice(const Profile& profile) {
  const Recording& recording = profile.recording();
  const auto has_unnamed_code = [&](const Stay& stay) {
    return std::ranges::any_of(recording.frames_of(recording.samples[stay.sample].stack),
                               [&](Id frame) { return recording.frames[frame].is_unnamed_generated_code(); });
  };
  const auto stay = std::ranges::find_if(recording.stays(), has_unnamed_code);
  const int pid = stay != recording.stays().end() ? recording.process_of(stay->thread).pid : 0;
  switch (find_jit_runtime(profile.places())) {
    case JitRuntime::kJava:
      return fmt::format("Java's frames have no names. Run `jcmd {} Compiler.perfmap`, which needs no restart.", pid);
    case JitRuntime::kNode:
      return "JavaScript's frames have no names. That needs a restart, as `node --perf-basic-prof`.";
    case JitRuntime::kOther:
      break;
  }
  return fmt::format("Generated code has no names without a perf map, /tmp/perf-{}.map.", pid);
}

}  // namespace

std::vector<std::string> caveats(const Profile& profile) {
  const Recording& recording = profile.recording();
  std::vector<std::string> list;
  std::set<std::string_view> said;
  for (const std::string& note : recording.notes) {
    if (said.insert(note).second) list.push_back(printable(note));
  }
  if (profile.is_from_core()) list.emplace_back(kCoreCaveat);
  if (const Run total = recording.total_of_runs(); total.missed + total.late > 0) {
    list.push_back(
        fmt::format("Pauses missed: {}; late: {}; taken: {}.", total.missed, total.late, recording.pauses().size()));
  }
  const Coverage coverage = measure_coverage(profile);
  add_stack_caveats(coverage, list);
  add_symbol_caveats(recording, coverage, list);
  if (coverage.has_unnamed_generated_code) list.push_back(perf_map_advice(profile));
  return list;
}

std::string advice_on_names(const Profile& profile) {
  const bool has_runtime = find_jit_runtime(profile.places()) != JitRuntime::kOther;
  return has_runtime && measure_coverage(profile).has_unnamed_generated_code ? perf_map_advice(profile) : "";
}

void print_caveats(std::ostream& out, const Profile& profile, const Look& look) {
  std::vector<std::string> list = caveats(profile);
  if (!list.empty()) std::erase(list, advice_on_names(profile));
  if (!list.empty()) out << '\n';
  for (const std::string& caveat : list) print_wrapped(out, look, "Note: " + caveat, 6);
}

}  // namespace pausestack::report
