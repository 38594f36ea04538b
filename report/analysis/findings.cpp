#include "report/analysis/findings.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "report/analysis/pattern.h"

namespace pausestack::report {
namespace {

constexpr double kLeastLibraryShare = 0.05;

struct Activity {
  const char* name;
  const char* pattern;
};

constexpr std::array kActivities = {
    Activity{"allocation", "^(malloc|calloc|realloc|c?free|operator (new|delete).*|runtime.mallocgc)$"},
    Activity{"copying",
             "^_*mem(cpy|move)|^std::.*(copy|::operator=|::_M_construct|::_M_assign|::_Construct)|::clone$"}};

// The cost of the nodes that match, and the lines of the user's from which they are reached.
LibraryWork total_of(const Places& places, const CallTree& tree, const std::vector<bool>& matches) {
  const std::vector<CallTree::Node>& nodes = tree.nodes();
  std::vector<Id> own_line(nodes.size(), kNone);
  std::vector<bool> inside(nodes.size());
  std::set<Id> call_sites;
  double weight = 0;
  for (Id id = 1; id < nodes.size(); ++id) {
    const CallTree::Node& node = nodes[id];
    const bool is_library = places.is_library(node.frame);
    own_line[id] = is_library ? own_line[node.parent] : places.key(node.frame, Grain::kLine);
    inside[id] = inside[node.parent] || (is_library && matches[node.frame]);
    if (!inside[id] || inside[node.parent]) continue;
    weight += node.cost.weight;
    call_sites.insert(own_line[id]);
  }
  call_sites.erase(kNone);
  return {{}, {}, weight, call_sites.size()};
}

// The library functions that the user's lines call directly.
void add_entry_points(const Places& places, const CallTree& tree, std::vector<LibraryWork>& work) {
  InternTable<std::string> names;
  std::map<Id, std::set<Id>> call_sites;
  const std::vector<Row> rows = tally(tree, [&](const CallTree::Node& node) {
    const Id caller = tree.nodes()[node.parent].frame;
    const std::string& name = places.function_name(node.frame);
    if (caller == kNone || places.is_library(caller) || !places.is_library(node.frame) || name.empty()) return kNone;
    const Id key = names.intern(name);
    call_sites[key].insert(places.key(caller, Grain::kLine));
    return key;
  });
  for (const Row& row : rows)
    work.push_back({names[row.key], names[row.key], row.cost.weight, call_sites[row.key].size()});
}

}  // namespace

Findings find_costs(const Profile& profile, const Group& group, Grain grain, bool all_frames) {
  const CallTree tree(profile, group.stays, grain, all_frames);
  const std::vector<Row> rows =
      tally(tree, [&](const CallTree::Node& node) { return profile.places().key(node.frame, grain); });
  Findings findings;
  std::unordered_map<uint64_t, std::vector<Row>> chains;
  for (const Row& row : rows) chains[row.cost.signature].push_back(row);
  for (const Row& row : rows) {
    std::vector<Row>& chain = chains[row.cost.signature];
    if (all_frames || grain == Grain::kFunction) {
      findings.rows.push_back({row, {}});
    } else if (!chain.empty()) {
      std::ranges::sort(chain, std::greater(), &Row::depth);
      Finding finding{chain.front(), {}};
      for (const Row& caller : std::span(chain).subspan(1)) finding.callers.push_back(caller.frame);
      chain.clear();
      if (row.cost.signature == tree.nodes()[0].cost.signature) {
        // The trunk's last line is a finding too if time is spent on it rather than below it.
        const bool is_finding = finding.row.self > finding.row.cost.weight / 10;
        findings.trunk.assign(finding.callers.rbegin(), finding.callers.rend());
        if (!is_finding) findings.trunk.push_back(finding.row.frame);
        if (!is_finding) continue;
        finding.callers.clear();
      }
      findings.rows.push_back(std::move(finding));
    }
  }
  return findings;
}

std::vector<LibraryWork> find_library_work(const Profile& profile, const Group& group) {
  const Places& places = profile.places();
  const CallTree tree(profile, group.stays, Grain::kLine, true);
  std::vector<LibraryWork> work;
  for (const Activity& activity : kActivities) {
    work.push_back(total_of(places, tree, match_frames(places, activity.pattern)));
    work.back().name = activity.name;
    work.back().pattern = activity.pattern;
  }
  add_entry_points(places, tree, work);
  std::erase_if(work, [&](const LibraryWork& item) {
    return item.call_sites < 3 || item.weight < kLeastLibraryShare * group.total;
  });
  std::ranges::stable_sort(work, std::greater(), &LibraryWork::weight);
  return work;
}

std::map<Id, std::vector<HolderPlace>> find_holders(const Profile& profile, const Group& group, Grain grain) {
  const Recording& recording = profile.recording();
  const Places& places = profile.places();
  struct Tally {
    double total = 0;
    std::map<Id, HolderPlace> by_line;
  };
  std::map<Id, Tally> tallies;
  for (const Stay& stay : group.stays) {
    const Sample& sample = recording.samples[stay.sample];
    const Wait* wait = recording.wait_of(sample);
    if (wait == nullptr || !wait->is_for_holder() || sample.stack == kNone) continue;
    Tally& tally = tallies[places.key(places.own_frame(sample.stack), grain)];
    tally.total += profile.weight(stay);
    if (wait->owners.size() != 1) continue;
    // Of a process that holds a file lock, the place is known only if it has one thread.
    const std::vector<Id> holders = profile.threads_of(wait->owners.front(), stay.thread);
    if (wait->owners.front().tid == 0 && holders.size() != 1) continue;
    for (const Id holder : holders) {
      const std::vector<Stay>& history = profile.history(holder);
      for (auto it = std::ranges::upper_bound(history, stay.first, {}, &Stay::end);
           it != history.end() && it->first < stay.end; ++it) {
        const Id frame = places.own_frame(recording.samples[it->sample].stack);
        if (frame == kNone) continue;
        HolderPlace& place =
            tally.by_line.try_emplace(places.key(frame, Grain::kLine), HolderPlace{frame, 0}).first->second;
        place.fraction += profile.weight(std::max(it->first, stay.first), std::min(it->end, stay.end));
      }
    }
  }
  std::map<Id, std::vector<HolderPlace>> holders;
  for (const auto& [key, tally] : tallies) {
    std::vector<HolderPlace>& list = holders[key];
    double unknown = 1;
    for (const auto& [line, place] : tally.by_line) {
      list.push_back({place.frame, place.fraction / tally.total});
      unknown -= list.back().fraction;
    }
    if (unknown > 1e-6) list.push_back({kNone, unknown});
    std::ranges::stable_sort(list, std::greater(), &HolderPlace::fraction);
  }
  return holders;
}

}  // namespace pausestack::report
