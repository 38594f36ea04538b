#include "report/views/table_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/analysis/cost_table.h"
#include "report/analysis/coverage.h"
#include "report/analysis/holders.h"
#include "report/analysis/library_work.h"
#include "report/views/frame_table.h"
#include "report/views/time_view.h"

namespace pausestack::report {
namespace {

constexpr size_t kMostGains = 3;
constexpr double kLeastGainShare = 0.05;
constexpr double kLeastHiddenShare = 0.02;

// The names that fit in `width`, with the middle left out if need be.
std::string chain_text(const Places& places, std::span<const Id> frames, std::string_view arrow, size_t width) {
  // No more than `width` from either end can fit.
  size_t dropped = frames.size() - std::min(frames.size(), 2 * width);
  std::vector<std::string> names;
  size_t size = 0;
  for (size_t i = 0; i < frames.size(); i += i + 1 == width ? dropped + 1 : 1) {
    names.push_back(
        clip(frames[i] == kNone ? "..." : frame_text(places, frames[i]), frames.size() == 1 ? width : width / 2));
    size += names.back().size() + arrow.size();
  }
  for (; size + (dropped > 0 ? 12 : 0) > width + arrow.size() && names.size() > 2; ++dropped) {
    const auto middle = names.begin() + static_cast<ptrdiff_t>(names.size() / 2);
    size -= middle->size() + arrow.size();
    names.erase(middle);
  }
  if (dropped > 0)
    names.insert(names.begin() + static_cast<ptrdiff_t>((names.size() + 1) / 2), fmt::format("{} more", dropped));
  return fmt::to_string(fmt::join(names, arrow));
}

std::string names_text(const Places& places, std::span<const Id> frames) {
  std::vector<std::string> names;
  for (const Id frame : frames) names.push_back(function_text(places, frame));
  return fmt::to_string(fmt::join(names, ", "));
}

std::string holders_text(const Places& places, std::span<const HolderPlace> holders) {
  if (holders.size() == 1 && holders[0].frame == kNone) return "holder unknown";
  std::vector<std::string> parts;
  for (const HolderPlace& holder : holders.first(std::min<size_t>(holders.size(), 3))) {
    if (!parts.empty() && holder.fraction < 0.02) break;
    parts.push_back(fmt::format("{} ({})", holder.frame == kNone ? "unknown" : place_text(places, holder.frame),
                                percent(holder.fraction)));
  }
  return fmt::format("the holder was at {}", fmt::join(parts, ", "));
}

// A condition variable's waiter queues for a mutex for a moment, whose holder says nothing about the rest of the wait.
bool explains_waiting(std::span<const HolderPlace> holders, const Cost& cost) {
  double weight = 0;
  for (const HolderPlace& holder : holders) weight += holder.weight;
  return weight >= (cost.weight - cost.running) / 4;
}

// The running stays in which a row is the innermost that is not folded.
std::map<Id, std::vector<Stay>> running_stays_by_row(const Profile& profile, const Group& group,
                                                     std::span<const CostRow> rows, Grain grain) {
  std::map<Id, std::vector<Stay>> by_row;
  for (const CostRow& entry : rows) by_row[entry.row.key];
  for (const Stay& stay : group.stays) {
    const Sample& sample = profile.recording().samples[stay.sample];
    if (sample.state != State::kRunning || sample.stack == kNone) continue;
    const auto row = by_row.find(profile.places().key(profile.places().own_frame(sample.stack), grain));
    if (row != by_row.end()) row->second.push_back(stay);
  }
  return by_row;
}

// What a line costs that its text does not show: the kernel's work, and the runtime's.
std::vector<std::string> hidden_cost_remarks(const Evidence& evidence, const Group& group,
                                             std::span<const Stay> stays) {
  constexpr double kLeastRemarked = 0.05;
  constexpr size_t kMostKernelNames = 3;
  std::vector<std::string> remarks;
  if (const KnownCost cost = evidence.known_costs.largest(stays); cost.weight >= kLeastRemarked * group.total)
    remarks.push_back(fmt::format("{} is {}", percent(group.share(cost.weight).fraction), cost.name));
  const KernelWork work = find_kernel_work(evidence.profile, stays);
  if (work.weight < kLeastRemarked * group.total) return remarks;
  std::vector<std::string> names;
  for (size_t i = 0; i < work.path.size(); ++i) {
    const bool is_kept = i + 1 < kMostKernelNames || i + 1 == work.path.size();
    if (is_kept || i + 1 == kMostKernelNames)
      names.push_back(is_kept ? function_text(evidence.places, work.path[i]) : "...");
  }
  if (names.empty() && work.call != kNone) names.push_back(function_text(evidence.places, work.call));
  remarks.push_back(fmt::format("{} in the kernel{}{}", percent(group.share(work.weight).fraction),
                                names.empty() ? "" : ": ", fmt::join(names, " < ")));
  return remarks;
}

// Where threads wait for each other, removing a line also removes some of that waiting, so its share is no bound.
// Nor is it among Go's threads, of which some only ever serve the runtime.
bool share_bounds_gain(const Profile& profile, const Group& group) {
  return profile.anything_ran() && !group.is_go &&
         (group.threads.size() == 1 || share_of_waits(profile, group, &Wait::is_for_thread) < 0.1);
}

std::string gain_text(const Share& share) {
  const int decimals = share.low >= 0.9 ? 0 : share.low >= 0.2 ? 1 : 2;
  const auto factor = [decimals](double fraction) { return fmt::format("{:.{}f}", 1 / (1 - fraction), decimals); };
  return share.high > 0.999 ? fmt::format("{}x to no limit", factor(share.low))
                            : fmt::format("{}-{}x", factor(share.low), factor(share.high));
}

// A line that is on almost every sample only calls the rest; removing it is removing the program.
void print_gains(std::ostream& out, const Places& places, const Group& group, std::span<const CostRow> rows,
                 Grain grain, const Look& look) {
  std::vector<std::string> gains;
  for (const CostRow& entry : rows) {
    const Share share = group.share(entry.row.cost.weight);
    const bool only_calls = share.fraction > 0.95 && entry.row.self < entry.row.cost.weight / 2;
    if (gains.size() == kMostGains || share.fraction < kLeastGainShare || only_calls ||
        places.is_library(entry.row.frame))
      continue;
    gains.push_back(fmt::format("{} {}", clip(place_text(places, entry.row.frame, grain), 40), gain_text(share)));
  }
  if (!gains.empty())
    print_wrapped(out, look, fmt::format("  Speed-up at most, if removed: {}", fmt::join(gains, "; ")), 4);
}

void print_library_work(std::ostream& out, const Profile& profile, const Group& group, const Look& look) {
  const std::vector<LibraryWork> work = find_library_work(profile, group);
  if (!work.empty()) out << "  Library work that many lines ask for:\n";
  for (const LibraryWork& item : std::span(work).first(std::min<size_t>(work.size(), 4))) {
    const Share share = group.share(item.weight);
    print(out, "{:>7} {:>11}  {}, from {} lines\n", percent(share.fraction), percent_range(share),
          clip(printable(item.name), look.width / 2), item.call_sites);
  }
}

}  // namespace

std::string members_text(const Group& group) {
  return count_of(group.threads.size(), group.is_main && group.threads.size() > 1 ? "process" : "thread");
}

void print_group_title(std::ostream& out, const Profile& profile, const Group& group, const Look& look) {
  const std::string scope = profile.filter().describe_scope();
  print(out, "\n{}: {}{}. Shares are of {} wall time{}.\n", look.strong(clip(printable(group.name), look.width / 2)),
        members_text(group), group.parked.empty() ? "" : fmt::format(", {} more parked", group.parked.size()),
        group.threads.size() == 1 ? "its" : "their", scope.empty() ? "" : " under " + printable(scope));
  if (!profile.filter().chooses_samples()) return;
  const Share share = group.share(group.chosen);
  print(out, "  {} matches {} ({}) of that time\n", printable(profile.filter().describe_choice()),
        look.strong(percent(share.fraction)), percent_range(share));
}

std::string share_headings(const Group& group) {
  return fmt::format("  share  95% range  running  waiting{}", group.threads.size() > 1 ? "  threads" : "");
}

std::string share_columns(const Group& group, const Cost& cost) {
  const Share share = group.share(cost.weight);
  const std::string threads = group.threads.size() > 1 ? fmt::format(" {:>8.1f}", group.mean_threads(cost.weight)) : "";
  return fmt::format("{:>7} {:>10} {:>8} {:>8}{}  ", percent(share.fraction), percent_range(share),
                     percent(group.share(cost.running).fraction),
                     percent(group.share(cost.weight - cost.running).fraction), threads);
}

void print_table(std::ostream& out, const Diagnosis& diagnosis, const Group& group, Grain grain, size_t most_rows,
                 const Look& look) {
  const Evidence& evidence = diagnosis.shown();
  const Profile& profile = evidence.profile;
  const Places& places = profile.places();
  const CostTable costs = find_costs(profile, evidence.activities, group, grain, look.all_frames);
  const std::map<Id, std::vector<HolderPlace>> holders = find_holders(profile, group, grain);
  const std::span<const CostRow> rows = std::span(costs.rows).first(std::min(costs.rows.size(), most_rows));

  print_group_title(out, profile, group, look);
  const std::string idle = costs.idle_weight > 0 ? fmt::format(" ({} for work or events, not listed)",
                                                               percent(group.share(costs.idle_weight).fraction))
                                                 : "";
  if (!profile.is_from_core())
    print_wrapped(out, look, "  Time: " + time_split_text(evidence.usage.split(group.threads)) + idle, 4);
  if (!costs.trunk.empty()) {
    const bool is_choice = profile.filter().chooses_samples();
    const std::string label = costs.trunk_share < 1
                                  ? fmt::format("  On {:.0f}% or more{}: ", std::floor(100 * costs.trunk_share),
                                                is_choice ? " of matches" : "")
                              : is_choice ? "  On every match: "
                                          : "  On every sample: ";
    print(out, "{}{}\n", label, chain_text(places, costs.trunk, " > ", look.width - label.size()));
  }
  if (costs.idle_go_weight > 0) {
    print(out, "  Idle in Go's runtime, and not listed: {}\n", percent(group.share(costs.idle_go_weight).fraction));
  }
  const double hidden = group.share(costs.hidden_weight).fraction;
  if (hidden >= kLeastHiddenShare) {
    print(out, "  {} was probably in the kernel, and has no stack. Any line may be higher by that.\n",
          look.strong(percent(hidden)));
  }
  if (rows.empty()) return;
  print(out, "{}\n", look.faint(share_headings(group)));
  const std::string margin(share_headings(group).size() + 4, ' ');
  FrameTable table(places, look, grain);
  // Under the function's name, or as far to the left as it takes to fit.
  const auto add_remark = [&](const std::string& text) {
    table.add_text(margin.substr(0, look.width - std::min(text.size(), look.width - 4)), text);
  };
  const std::map<Id, std::vector<Stay>> beneath =
      look.all_frames ? std::map<Id, std::vector<Stay>>() : running_stays_by_row(profile, group, rows, grain);
  for (const CostRow& entry : rows) {
    table.add(share_columns(group, entry.row.cost), entry.row.frame);
    if (const auto own = beneath.find(entry.row.key); own != beneath.end()) {
      for (const std::string& remark : hidden_cost_remarks(evidence, group, own->second)) add_remark(remark);
    }
    if (!entry.line_mates.empty()) add_remark("the line also has " + names_text(places, entry.line_mates));
    if (!entry.callers.empty()) {
      add_remark("from " + chain_text(places, entry.callers, " < ", look.width - 15));
    }
    const auto found = holders.find(entry.row.key);
    if (found != holders.end() && explains_waiting(found->second, entry.row.cost))
      add_remark(holders_text(places, found->second));
  }
  table.print(out);
  if (rows.size() < costs.rows.size()) {
    print(out, "{}\n",
          look.faint(fmt::format("  {} at {} or less; `pausestack report --top N` shows more",
                                 count_of(costs.rows.size() - rows.size(), "more row"),
                                 percent(group.share(costs.rows[rows.size()].row.cost.weight).fraction))));
  }
  const auto is_unnamed = [&](const CostRow& entry) {
    return profile.recording().frames[entry.row.frame].is_unnamed_generated_code();
  };
  if (std::ranges::any_of(rows, is_unnamed) && measure_coverage(profile).has_unnamed_generated_code)
    out << "  A note at the end says how to get names for generated code.\n";
  // Nothing is gained from a thread that has time to spare.
  const bool has_spare_time = !diagnosis.has_work() || costs.idle_weight >= group.total / 10;
  if (share_bounds_gain(profile, group) && !has_spare_time && !profile.is_from_core() && hidden < kLeastHiddenShare)
    print_gains(out, places, group, rows, grain, look);
  if (grain == Grain::kLine && !look.all_frames) print_library_work(out, profile, group, look);
}

}  // namespace pausestack::report
