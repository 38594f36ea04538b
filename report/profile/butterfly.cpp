#include "report/profile/butterfly.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "report/profile/pattern.h"

namespace pausestack::report {
namespace {

// For each node, whether it has no name and most of its time lies in named functions below it.
std::vector<bool> find_passages(const Places& places, std::span<const CallTree::Node> nodes) {
  std::vector<double> nameless(nodes.size());
  std::vector<bool> is_passage(nodes.size());
  for (auto id = static_cast<Id>(nodes.size()); id-- > 1;) {
    if (!places.is_folded(nodes[id].frame) || !places.function_name(nodes[id].frame).empty()) continue;
    nameless[id] += nodes[id].self;
    nameless[nodes[id].parent] += nameless[id];
    is_passage[id] = 2 * nameless[id] < nodes[id].cost.weight;
  }
  return is_passage;
}

double unread_weight(const Profile& profile, const Group& group, const std::vector<bool>& is_centre) {
  const Recording& recording = profile.recording();
  double weight = 0;
  for (const Stay& stay : group.stays) {
    const Sample& sample = recording.samples[stay.sample];
    if (sample.stack == kNone || sample.end == End::kComplete) continue;
    const Id frame = recording.stacks[sample.stack].frame;
    if (is_centre[frame] && profile.places().is_script(frame)) weight += profile.weight(stay);
  }
  return weight;
}

}  // namespace

std::vector<bool> find_centre(const Profile& profile, const std::string& where) {
  check_pattern({&profile.places()}, where);
  std::vector<bool> is_centre = match_frames_closely(profile.places(), where);
  if (std::find(is_centre.begin(), is_centre.end(), true) != is_centre.end()) return is_centre;
  throw std::runtime_error("--around " + where +
                           " matches no sample. Give a function or FILE:LINE from `pausestack report`");
}

Butterfly find_butterfly(const Profile& profile, const Group& group, const std::vector<bool>& is_centre,
                         bool all_frames) {
  const Places& places = profile.places();
  // Libraries stay unfolded, so that the centre may be in one and the calls into them are seen.
  const CallTree tree(profile, group.stays, Grain::kLine, true);
  const std::vector<CallTree::Node>& nodes = tree.nodes();
  const auto in_centre = [&](const CallTree::Node& node) { return node.frame != kNone && is_centre[node.frame]; };
  const auto line_of = [&](Id frame) { return frame == kNone ? kNone : places.key(frame, Grain::kLine); };

  Butterfly butterfly;
  for (const Row& row : tally(tree, [&](const CallTree::Node& node) { return in_centre(node) ? 0 : kNone; })) {
    butterfly.cost = row.cost;
    butterfly.unread = unread_weight(profile, group, is_centre);
    butterfly.self = std::max(row.self - butterfly.unread, 0.0);
  }
  butterfly.centre =
      tally(tree, [&](const CallTree::Node& node) { return in_centre(node) ? line_of(node.frame) : kNone; });
  const std::vector<bool> is_passage = all_frames ? std::vector<bool>(nodes.size()) : find_passages(places, nodes);
  std::vector<bool> is_called(nodes.size());
  for (Id id = 1; id < nodes.size(); ++id) {
    const Id parent = nodes[id].parent;
    is_called[id] = in_centre(nodes[parent]) || (is_called[parent] && is_passage[parent]);
  }
  butterfly.callees = tally(tree, [&](const CallTree::Node& node) {
    if (!is_called[&node - nodes.data()] || is_passage[&node - nodes.data()]) return kNone;
    return places.is_library(node.frame) && !all_frames ? places.key(node.frame, Grain::kFunction)
                                                        : line_of(node.frame);
  });

  // The caller of a node is its parent or, with libraries folded, the nearest frame of the user's above it.
  std::vector<Id> callers(nodes.size(), kNone);
  for (Id id = 1; id < nodes.size(); ++id) {
    const Id parent = nodes[id].parent;
    const bool skips = !all_frames && callers[parent] != kNone && places.is_library(nodes[parent].frame) &&
                       !places.is_library(callers[parent]);
    callers[id] = skips ? callers[parent] : nodes[parent].frame;
  }
  std::unordered_map<Id, Id> frame_of_line;
  butterfly.callers = tally(tree, [&](const CallTree::Node& node) {
    const Id caller = in_centre(node) ? callers[&node - nodes.data()] : kNone;
    return frame_of_line.try_emplace(line_of(caller), caller).first->first;
  });
  for (Row& row : butterfly.callers) row = {row.key, frame_of_line[row.key], row.depth, row.cost, 0, kNone};
  return butterfly;
}

}  // namespace pausestack::report
