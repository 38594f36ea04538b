#include "report/views/diff_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/compare/comparison.h"
#include "report/findings/diagnosis.h"
#include "report/views/frame_table.h"
#include "report/wording/statement.h"

namespace pausestack::report {
namespace {

constexpr size_t kMostRows = 12;
constexpr size_t kLeastRows = 3;

// Library rows mostly repeat the line that called them.
std::vector<Change> rows_to_show(std::vector<Change> changes, const Look& look) {
  const bool has_own_finding =
      std::ranges::any_of(changes, [](const Change& change) { return change.is_significant && !change.is_library; });
  std::erase_if(changes, [&](const Change& change) {
    return change.is_library && !look.all_frames && (has_own_finding || !change.is_significant);
  });
  const size_t marked =
      std::stable_partition(changes.begin(), changes.end(), std::mem_fn(&Change::is_significant)) - changes.begin();
  changes.resize(std::min({changes.size(), std::max(marked, kLeastRows), look.all_frames ? SIZE_MAX : kMostRows}));
  return changes;
}

void print_change_table(std::ostream& out, const Profile& before, const Profile& after, const GroupComparison& group,
                        Grain grain, const Look& look) {
  const std::vector<Change>& changes = grain == Grain::kLine ? group.lines : group.functions;
  const bool with_seconds = find_speedup(before, after).has_value();
  print(out, "{}\n",
        look.faint(fmt::format("    before  after  change    95% range  {}{}", with_seconds ? "       seconds  " : "",
                               grain == Grain::kLine ? "line" : "function")));
  FrameTable table(after.places(), look, grain);
  const std::vector<Change> shown = rows_to_show(changes, look);
  for (const Change& change : shown) {
    std::string columns =
        fmt::format("  {} {:>6} {:>6} {:>+7.0f} {:>12}  ", change.is_significant ? '*' : ' ',
                    percent(change.before.fraction), percent(change.after.fraction), 100 * change.change.fraction,
                    fmt::format("{:+.0f} to {:+.0f}", 100 * change.change.low, 100 * change.change.high));
    if (with_seconds)
      columns +=
          fmt::format("{:>14}  ", fmt::format("{:.2f} > {:.2f}", seconds_of(before, *group.before, change.before),
                                              seconds_of(after, *group.after, change.after)));
    if (change.frame_after != kNone) {
      table.add(std::move(columns), change.frame_after);
    } else {
      table.add_from(before.places(), std::move(columns), change.frame_before);
    }
  }
  const auto hidden =
      std::ranges::count_if(changes, &Change::is_significant) - std::ranges::count_if(shown, &Change::is_significant);
  if (hidden > 0)
    table.add_text("  ", fmt::format("* {} more, smaller or in libraries; --all-frames shows them", hidden));
  table.print(out);
}

// Without lines, a line is its function.
bool has_lines(const Profile& before, const Profile& after, const std::vector<Change>& changes, const Look& look) {
  return std::ranges::any_of(rows_to_show(changes, look), [&](const Change& change) {
    const bool is_gone = change.frame_after == kNone;
    const bool has_line =
        (is_gone ? before : after).recording().frames[is_gone ? change.frame_before : change.frame_after].line != 0;
    return has_line && (!change.is_library || look.all_frames);
  });
}

void print_first_finding(std::ostream& out, std::string_view label, const Profile& profile, const Look& look) {
  const Diagnosis diagnosis(profile);
  if (!diagnosis.findings().empty())
    print_wrapped(out, look, fmt::format("  {} {}", label, state_finding(diagnosis, diagnosis.findings().front()).text),
                  10);
}

void print_speedup(std::ostream& out, const Profile& before, const Profile& after, const Look& look) {
  const std::optional<double> speedup = find_speedup(before, after);
  if (!speedup) return;
  print(out, "{}\n",
        look.strong(fmt::format("The command took {} before and {} after: a speed-up of {:.{}f}x{}.",
                                duration_text(before.duration()), duration_text(after.duration()), *speedup,
                                *speedup < 10 ? 2 : 0, *speedup < 0.99 ? ", so it is slower" : "")));
}

}  // namespace

void print_diff_summary(std::ostream& out, const Profile& before, const Profile& after,
                        const std::vector<GroupComparison>& groups, const Look& look) {
  size_t tested = 0;
  size_t marked = 0;
  for (const GroupComparison& group : groups) {
    tested += group.lines.size() + group.functions.size();
    marked += std::ranges::count_if(group.lines, &Change::is_significant) +
              std::ranges::count_if(group.functions, &Change::is_significant);
  }
  print_speedup(out, before, after, look);
  print(out, "{}\n",
        look.strong(tested == 0 ? "Nothing to compare: the recordings have no group of threads in common."
                    : marked == 0
                        ? fmt::format("No change beyond chance in the shares of {} lines and functions.", tested)
                        : fmt::format("{} of {} lines and functions changed beyond chance (*).", marked, tested)));
  print_first_finding(out, "Before:", before, look);
  print_first_finding(out, "After: ", after, look);
  print(out, "\nBefore: {} in {}. After: {} in {}.\n", count_of(before.pauses().size(), "pause"),
        duration_text(before.duration()), count_of(after.pauses().size(), "pause"), duration_text(after.duration()));
  if (after.filter().chooses_samples())
    print(out, "Only samples that match {}.\n", printable(after.filter().describe_choice()));
}

void print_diff(std::ostream& out, const Profile& before, const Profile& after, const Look& look) {
  const std::vector<GroupComparison> groups = compare(before, after);
  print_diff_summary(out, before, after, groups, look);
  const std::string scope = after.filter().describe_scope();
  for (const GroupComparison& group : groups) {
    const std::string name = look.strong(printable(group.name));
    if (group.before == nullptr || group.after == nullptr) {
      print(out, "\n{}: such threads ran only {}.\n", name, group.before == nullptr ? "after" : "before");
      continue;
    }
    print(out, "\n{}: shares are of each run's own wall time{}; changes are in points.\n", name,
          scope.empty() ? "" : " under " + printable(scope));
    if (has_lines(before, after, group.lines, look)) print_change_table(out, before, after, group, Grain::kLine, look);
    print_change_table(out, before, after, group, Grain::kFunction, look);
  }
}

}  // namespace pausestack::report
