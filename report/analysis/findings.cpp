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

// Lines that are on exactly the same samples, innermost first.
using Chain = std::vector<Row>;

std::vector<Chain> link_chains(const std::vector<Row>& rows) {
  std::vector<Chain> chains;
  std::unordered_map<uint64_t, size_t> by_signature;
  for (const Row& row : rows) {
    const auto [entry, is_new] = by_signature.try_emplace(row.cost.signature, chains.size());
    (is_new ? chains.emplace_back() : chains[entry->second]).push_back(row);
  }
  for (Chain& chain : chains) std::ranges::sort(chain, std::greater(), &Row::depth);
  return chains;
}

// Takes out the lines that would fill a table without saying where the time goes. The innermost few may be the very
// call to avoid, so they stay unless they are outermost too, or on practically every sample.
std::vector<Row> take_trunk(std::vector<Chain>& chains, double total) {
  constexpr double kNearlyAll = 0.9;
  constexpr double kPracticallyAll = 0.99;
  constexpr size_t kInnermostKept = 3;
  const auto only_calls = [](const Chain& chain) { return chain.front().self <= chain.front().cost.weight / 10; };
  std::vector<Chain*> wide;
  for (Chain& chain : chains) {
    if (chain.front().cost.weight >= kNearlyAll * total) wide.push_back(&chain);
  }
  std::ranges::stable_sort(wide, std::greater(), [](const Chain* chain) { return chain->front().depth; });
  std::vector<Row> trunk;
  size_t kept = 0;
  for (Chain* chain : wide) {
    if (chain->front().cost.weight < kPracticallyAll * total && chain->front().depth > 1 && kept++ < kInnermostKept)
      continue;
    const auto first = chain->begin() + (only_calls(*chain) ? 0 : 1);
    trunk.insert(trunk.end(), first, chain->end());
    chain->erase(first, chain->end());
  }
  std::ranges::stable_sort(trunk, {}, &Row::depth);
  return trunk;
}

Findings merge_rows(const Places& places, const std::vector<Row>& rows, const Cost& all) {
  Findings findings;
  std::vector<Chain> chains = link_chains(rows);
  for (const Row& row : take_trunk(chains, all.weight)) {
    findings.trunk.push_back(row.frame);
    if (row.cost.signature != all.signature)
      findings.trunk_share = std::min(findings.trunk_share, row.cost.weight / all.weight);
  }
  for (const Chain& chain : chains) {
    if (chain.empty()) continue;
    Finding& finding = findings.rows.emplace_back(Finding{chain.front(), {}});
    for (size_t i = 1; i < chain.size(); ++i) {
      const Id caller = chain[i - 1].caller;
      if (caller == kNone || places.key(caller, Grain::kLine) != chain[i].key) finding.callers.push_back(kNone);
      finding.callers.push_back(chain[i].frame);
    }
  }
  return findings;
}

// The name of a lambda starts with that of the function around it.
bool are_related(const Places& places, Id frame, Id other) {
  const auto [outer, inner] = std::minmax(places.function_name(frame), places.function_name(other));
  return outer.empty() || outer == inner || inner.starts_with(outer + "::") || inner.starts_with(outer + ".");
}

void add_line_mates(const Places& places, std::vector<Finding>& rows) {
  constexpr size_t kMostMates = 3;
  std::unordered_map<Id, Finding*> by_line;
  for (Finding& finding : rows) by_line.emplace(finding.row.key, &finding);
  for (Id id = 0; id < places.recording().frames.size(); ++id) {
    const auto found = by_line.find(places.key(id, Grain::kLine));
    if (found == by_line.end()) continue;
    std::vector<Id>& mates = found->second->line_mates;
    const auto is_related = [&](Id other) { return are_related(places, id, other); };
    if (mates.size() < kMostMates && !is_related(found->second->row.frame) && std::ranges::none_of(mates, is_related))
      mates.push_back(id);
  }
}

// The scheduler's sleeping threads outnumber the working ones, and would lead every table.
void set_idle_go_aside(const Profile& profile, const Group& group, Findings& findings) {
  const auto is_idle = [&](const Finding& finding) {
    return profile.places().is_library(finding.row.frame) && finding.row.cost.running < finding.row.cost.weight / 4;
  };
  if (std::erase_if(findings.rows, is_idle) == 0) return;
  for (const Stay& stay : group.stays)
    findings.idle_go_weight += is_idle_go_stay(profile, stay) ? profile.weight(stay) : 0;
}

}  // namespace

bool is_idle_go_stay(const Profile& profile, const Stay& stay) {
  const Sample& sample = profile.recording().samples[stay.sample];
  return sample.state == State::kSleeping && sample.stack != kNone &&
         profile.places().is_library(profile.places().own_frame(sample.stack));
}

Findings find_costs(const Profile& profile, const Group& group, Grain grain, bool all_frames) {
  const CallTree tree(profile, group.stays, grain, all_frames);
  const std::vector<Row> rows =
      tally(tree, [&](const CallTree::Node& node) { return profile.places().key(node.frame, grain); });
  Findings findings;
  if (all_frames || grain == Grain::kFunction) {
    for (const Row& row : rows) findings.rows.push_back({row, {}});
  } else {
    findings = merge_rows(profile.places(), rows, tree.nodes()[0].cost);
  }
  if (grain == Grain::kLine) add_line_mates(profile.places(), findings.rows);
  if (group.is_go && !all_frames) set_idle_go_aside(profile, group, findings);
  return findings;
}

double share_of_waits(const Profile& profile, const Group& group, const std::function<bool(const Wait&)>& match) {
  double weight = 0;
  for (const Stay& stay : group.stays) {
    const Wait* wait = profile.recording().wait_of(profile.recording().samples[stay.sample]);
    if (wait != nullptr && match(*wait)) weight += profile.weight(stay);
  }
  return group.share(weight).fraction;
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
            tally.by_line.try_emplace(places.key(frame, Grain::kLine), HolderPlace{frame, 0, 0}).first->second;
        place.weight += profile.weight(std::max(it->first, stay.first), std::min(it->end, stay.end));
      }
    }
  }
  std::map<Id, std::vector<HolderPlace>> holders;
  for (const auto& [key, tally] : tallies) {
    std::vector<HolderPlace>& list = holders[key];
    double unknown = 1;
    for (const auto& [line, place] : tally.by_line) {
      list.push_back({place.frame, place.weight / tally.total, place.weight});
      unknown -= list.back().fraction;
    }
    if (unknown > 1e-6) list.push_back({kNone, unknown, unknown * tally.total});
    std::ranges::stable_sort(list, std::greater(), &HolderPlace::fraction);
  }
  return holders;
}

}  // namespace pausestack::report
