#include "report/views/report_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "report/analysis/cost_table.h"
#include "report/analysis/processes.h"
#include "report/views/caveats_view.h"
#include "report/views/frame_text.h"
#include "report/views/sample_view.h"
#include "report/views/table_view.h"
#include "report/views/verdict_view.h"

namespace pausestack::report {
namespace {

constexpr size_t kSamplesShown = 3;
constexpr size_t kLeastProcesses = 3;
constexpr size_t kMostProcesses = 6;
constexpr size_t kMostTables = 4;
constexpr size_t kMostBriefGroups = 8;
constexpr size_t kFirstTableRows = 12;
constexpr size_t kLaterTableRows = 5;

void print_brief_groups(std::ostream& out, const Profile& profile, std::span<const Group* const> groups,
                        const Look& look) {
  if (groups.empty()) return;
  out << "\nLess busy groups, which --thread NAME or --top N shows in full:\n";
  for (const Group* group : groups.first(std::min(groups.size(), kMostBriefGroups))) {
    const CallTree tree(profile, group->stays, Grain::kLine, false);
    const auto busiest = std::ranges::max_element(tree.nodes(), {}, &CallTree::Node::self);
    const std::string place = busiest->frame == kNone
                                  ? ""
                                  : fmt::format(", {} at {}", percent(group->share(busiest->self).fraction),
                                                frame_text(profile.places(), busiest->frame));
    print(out, "{}\n",
          clip(fmt::format("  {}: {}, {} running{}", printable(group->name), members_text(*group),
                           percent(group->share(tree.nodes()[0].cost.running).fraction), place),
               look.width));
  }
  if (groups.size() > kMostBriefGroups) print(out, "  and {} more\n", groups.size() - kMostBriefGroups);
}

// The report has room only for the two ends of a long sample.
void print_short_glimpse(std::ostream& out, const Profile& profile, const Glimpse& glimpse, const Look& look) {
  constexpr size_t kHead = 14;
  constexpr size_t kTail = 3;
  std::ostringstream text;
  print_glimpses(text, profile, {glimpse}, look);
  const std::vector<std::string> lines = split_lines(text.str());
  const bool is_cut = !look.all_frames && lines.size() > kHead + kTail + 3;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_cut && i == kHead)
      print(out, "    {}\n",
            look.faint(fmt::format("... {} more lines; `pausestack samples` shows whole stacks",
                                   lines.size() - kHead - kTail)));
    if (!is_cut || i < kHead || i >= lines.size() - kTail) out << lines[i] << '\n';
  }
}

// A shell or make that only waits for its children repeats what their tables say. A pool that only waits for work, or
// a process that was gone in a moment, has nothing to add.
bool deserves_table(const Profile& profile, const Group& group, const Group& busiest) {
  const auto is_for_child = [](const Wait& wait) { return wait.kind == WaitKind::kChild; };
  const auto is_for_work = [](const Wait& wait) {
    return (wait.is_for_thread() && !wait.is_for_lock() && wait.object != kPythonLock) ||
           wait.kind == WaitKind::kPoll || wait.kind == WaitKind::kChild;
  };
  const bool is_idle = (!group.is_main || profile.has_several_programs()) && profile.anything_ran() &&
                       share_of_waits(profile, group, is_for_work) > 0.97;
  return !is_idle && share_of_waits(profile, group, is_for_child) <= 0.9 &&
         group.total >= 0.03 * std::min(busiest.total, busiest.pause_weight);
}

void print_processes(std::ostream& out, const Profile& profile, const Look& look) {
  if (profile.recording().processes.size() < kLeastProcesses) return;
  const std::vector<ProcessTime> times = time_processes(profile);
  // Of processes that were all there from start to end, this would say nothing.
  if (times.size() < kLeastProcesses || times.back().wall > times.front().wall * 0.9) return;
  print(out, "\nThe longest-lived of {} programs run:\n{}\n", times.size(), look.faint("      time  running      pid"));
  for (const ProcessTime& time : std::span(times).first(std::min(times.size(), kMostProcesses))) {
    const Process& process = profile.recording().processes[time.process];
    print(out, "{}\n",
          clip(fmt::format("{:>10} {:>8} {:>8}  {}", duration_text(time.wall), percent(time.running), process.pid,
                           printable(process.command.empty() ? process.name : process.command)),
               look.width));
  }
}

// Go's idle threads would take up the little room that there is for samples.
std::vector<Glimpse> typical_glimpses(const Profile& profile, const Group& group) {
  const auto is_working = [&](const Stay& stay) { return !is_idle_go_stay(profile, stay); };
  std::vector<Stay> working;
  if (group.is_go) std::ranges::copy_if(group.stays, std::back_inserter(working), is_working);
  return pick_glimpses(profile, working.empty() ? group.stays : working, kSamplesShown, 1);
}

bool waits_for_lock(const Profile& profile, const Stay& stay) {
  const Wait* wait = profile.wait_of(stay);
  return wait != nullptr && wait->is_for_lock();
}

// When nothing moves, picking at random would show the same stack again and again.
std::vector<Glimpse> distinct_glimpses(const Profile& profile, const Verdict& verdict, size_t count) {
  const Recording& recording = profile.recording();
  std::vector<Stay> stays = chosen_stays(profile, false);
  std::stable_partition(stays.begin(), stays.end(), [&](const Stay& stay) { return waits_for_lock(profile, stay); });
  if (!verdict.deadlocks.empty())
    stays.insert(stays.begin(), verdict.deadlocks[0].cycle.begin(), verdict.deadlocks[0].cycle.end());
  std::vector<Glimpse> glimpses;
  std::set<Id> stacks;
  for (const Stay& stay : stays) {
    if (glimpses.size() < count && stacks.insert(recording.samples[stay.sample].stack).second) {
      glimpses.push_back({stay.end - 1, stay.thread, stay.sample});
    }
  }
  return glimpses;
}

}  // namespace

void print_report(std::ostream& out, const Profile& profile, const ReportOptions& options, const Look& look) {
  const Verdict verdict = judge(profile);
  print_verdict(out, profile, verdict, look);
  // What a stuck process waits for says more than a table in which nothing varies.
  if (!profile.anything_ran()) print_waiters(out, profile, verdict, "Waiting", chosen_stays(profile, true), look);

  std::vector<const Group*> groups;
  std::vector<Stay> parked;
  for (const Group& group : profile.groups()) {
    if (!group.stays.empty()) groups.push_back(&group);
    parked.insert(parked.end(), group.parked_stays.begin(), group.parked_stays.end());
  }
  // One thread that still moves, such as a heartbeat, must not bury a hang below the tables.
  const auto unlocked = std::stable_partition(parked.begin(), parked.end(),
                                              [&](const Stay& stay) { return waits_for_lock(profile, stay); });
  print_waiters(out, profile, verdict, "Waiting for a lock all along", {parked.begin(), unlocked}, look);

  const bool in_full = options.rows || look.all_frames;
  const Group* const first = groups.empty() ? nullptr : groups.front();
  const auto rest = std::stable_partition(groups.begin(), groups.end(),
                                          [&](const Group* group) { return deserves_table(profile, *group, *first); });
  const size_t workers = std::max<size_t>(rest - groups.begin(), std::min<size_t>(groups.size(), 1));
  const size_t tables = in_full ? groups.size() : std::min(workers, kMostTables);
  for (size_t i = 0; i < tables; ++i) {
    const size_t rows = look.all_frames ? SIZE_MAX : i == 0 ? kFirstTableRows : kLaterTableRows;
    print_table(out, profile, *groups[i], options.grain, options.rows.value_or(rows), look);
  }
  print_brief_groups(out, profile, std::span(groups).subspan(tables), look);
  print_processes(out, profile, look);
  print_waiters(out, profile, verdict, "Parked", {unlocked, parked.end()}, look);

  const bool is_hung = !profile.anything_ran() || !verdict.deadlocks.empty();
  for (const Glimpse& glimpse : is_hung          ? distinct_glimpses(profile, verdict, kSamplesShown)
                                : groups.empty() ? pick_glimpses(profile, parked, kSamplesShown, 1)
                                                 : typical_glimpses(profile, *groups.front())) {
    print_short_glimpse(out, profile, glimpse, look);
  }
  print_caveats(out, profile, look);
}

}  // namespace pausestack::report
