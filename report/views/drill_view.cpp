#include "report/views/drill_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "report/profile/butterfly.h"
#include "report/profile/value_split.h"
#include "report/views/findings_view.h"
#include "report/views/frame_table.h"
#include "report/views/table_view.h"

namespace pausestack::report {
namespace {

constexpr double kLeastBranch = 0.01;
constexpr uint32_t kMostIndent = 16;
constexpr size_t kMostWingRows = 12;

void add_branches(FrameTable& table, const Places& places, const Group& group, const CallTree& tree, const Look& look) {
  struct Visit {
    Id node;
    uint32_t level;
  };
  const auto function = [&](Id node) { return places.key(tree.nodes()[node].frame, Grain::kFunction); };
  const auto branches = [&](Id node) {
    std::vector<Id> children = tree.children(node);
    std::erase_if(children, [&](Id child) {
      return !look.all_frames && tree.nodes()[child].cost.weight < kLeastBranch * group.total;
    });
    return children;
  };
  for (std::vector<Visit> pending = {{0, 0}}; !pending.empty();) {
    const Visit visit = pending.back();
    pending.pop_back();
    std::vector<Id> children = branches(visit.node);
    if (visit.node != 0) {
      const CallTree::Node& node = tree.nodes()[visit.node];
      const Share share = group.share(node.cost.weight);
      const std::string indent(std::min(visit.level - 1, kMostIndent), ' ');
      table.add(fmt::format("{:>7} {:>10}  {}", percent(share.fraction), percent_range(share), indent), node.frame);
      size_t repeats = 0;
      for (; !look.all_frames && children.size() == 1 && function(children[0]) == function(visit.node); ++repeats)
        children = branches(children[0]);
      if (repeats > 0)
        table.add_text(std::string(21, ' ') + indent,
                       fmt::format("... {} of recursion", count_of(repeats, "more frame")));
    }
    for (auto child = children.rbegin(); child != children.rend(); ++child)
      pending.push_back({*child, visit.level + 1});
  }
}

void add_wing(FrameTable& table, const Group& group, const std::string& title, std::span<const Row> rows,
              size_t most_rows) {
  if (rows.empty()) return;
  table.add_text("", title);
  for (const Row& row : rows.first(std::min(rows.size(), most_rows)))
    table.add(share_columns(group, row.cost), row.frame);
  if (rows.size() > most_rows)
    table.add_text("  ", count_of(rows.size() - most_rows, "more row") + "; --top N shows more");
}

}  // namespace

void print_tree(std::ostream& out, const Diagnosis& diagnosis, Grain grain, const Look& look) {
  const Profile& profile = diagnosis.asked().profile;
  print(out, "{}\n", look.strong(headline(diagnosis)));
  for (const Group& group : profile.groups()) {
    if (group.stays.empty()) continue;
    print_group_title(out, profile, group, look);
    print(out, "{}\n",
          look.faint(look.all_frames ? "  share  95% range" : "  share  95% range  (branches under 1% are left out)"));
    FrameTable table(profile.places(), look, grain);
    add_branches(table, profile.places(), group, CallTree(profile, group.stays, grain, look.all_frames), look);
    table.print(out);
  }
}

void print_around(std::ostream& out, const Diagnosis& diagnosis, const std::string& where,
                  std::optional<size_t> most_rows, const Look& look) {
  const Profile& profile = diagnosis.asked().profile;
  const std::vector<bool> is_centre = find_centre(profile, where);
  bool found = false;
  for (const Group& group : profile.groups()) {
    const Butterfly butterfly = find_butterfly(profile, group, is_centre, look.all_frames);
    if (butterfly.centre.empty()) continue;
    if (!std::exchange(found, true)) print(out, "{}\n", look.strong(headline(diagnosis)));
    print_group_title(out, profile, group, look);
    print(out, "{}\n", look.faint(share_headings(group)));
    const Share share = group.share(butterfly.cost.weight);
    const size_t rows = most_rows.value_or(kMostWingRows);
    const std::string unread =
        butterfly.unread > 0 ? fmt::format(", {} unknown", percent(group.share(butterfly.unread).fraction)) : "";
    FrameTable table(profile.places(), look);
    add_wing(table, group, "Called from", butterfly.callers, rows);
    add_wing(table, group,
             fmt::format("{}: {} ({}) in all, {} with nothing called{}", printable(where), percent(share.fraction),
                         percent_range(share), percent(group.share(butterfly.self).fraction), unread),
             butterfly.centre, rows);
    add_wing(table, group, "Calls", butterfly.callees, rows);
    table.print(out);
  }
  if (!found)
    throw std::runtime_error(fmt::format(
        "--around {} matches only parked threads or samples that the filters leave out. Try --thread", where));
}

void print_by_value(std::ostream& out, const Diagnosis& diagnosis, const std::string& what,
                    std::optional<size_t> most_rows, const Look& look) {
  constexpr size_t kUsualRows = 20;
  const Profile& profile = diagnosis.asked().profile;
  const ValueSplit split(profile, what);
  print(out, "{}\n", look.strong(headline(diagnosis)));
  bool found = false;
  for (const Group& group : profile.groups()) {
    const std::vector<ValueRow> rows = split.rows_of(group);
    if (rows.empty()) continue;
    found = true;
    print_group_title(out, profile, group, look);
    print(out, "{}\n", look.faint(fmt::format("{}  {}", share_headings(group), printable(what))));
    const size_t shown = std::min(rows.size(), most_rows.value_or(kUsualRows));
    Cost all;
    Cost rest;
    for (size_t i = 0; i < rows.size(); ++i) {
      all.add(rows[i].cost);
      const std::string columns = share_columns(group, rows[i].cost);
      if (i < shown)
        print(out, "{}{}\n", columns, clip(printable(rows[i].value.value_or("(not read)")), look.room(columns.size())));
      if (i >= shown) rest.add(rows[i].cost);
    }
    if (shown < rows.size())
      print(out, "{}({}; --top N shows more)\n", share_columns(group, rest),
            count_of(rows.size() - shown, "more value"));
    if (rows.size() > 1) print(out, "{}(in all)\n", share_columns(group, all));
  }
  if (!found)
    out << "\nOnly parked threads, or samples that the filters leave out, have that function. Try --thread.\n";
  if (split.has_late_values())
    print_wrapped(out, look,
                  "\nNote: Values behind pointers were read just after each pause, and may have changed by then.", 6);
}

}  // namespace pausestack::report
