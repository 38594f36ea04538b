#include "report/time/call_runs.h"

#include <algorithm>
#include <set>

#include "report/time/long_calls.h"
#include "report/waits/idle_waits.h"

namespace pausestack::report {

CallRuns::CallRuns(const Profile& profile, const Activities& activities)
    : profile_(profile), leaves_(profile.recording().samples.size()) {
  const Recording& recording = profile.recording();
  nodes_.reserve(1 + 2 * recording.stacks.size() + recording.samples.size());
  steps_.reserve(nodes_.capacity());
  for (Id stack = 0; stack < recording.stacks.size(); ++stack) stack_nodes_.push_back(node_of_stack(stack));
  for (const Group& group : profile.groups()) {
    const std::vector<Id> members = members_of(group);
    bool has_idle_wait = false;
    for (const Id thread : members) has_idle_wait |= add_thread(thread, activities);
    if (has_idle_wait) idling_threads_.insert(members.begin(), members.end());
  }
  add_up();
  for (const Run& run : runs_) {
    own_pauses_[{run.thread, run.node}] += run.end - run.first;
    if (span(run) >= kShortestStall) nodes_[run.node].long_pauses += run.end - run.first;
  }
  for (const auto& [key, pauses] : own_pauses_) {
    const auto [thread, node] = key;
    if (node == 0) continue;
    visits_[node].pauses += pauses;
    visits_[node].callers_pauses += own_pauses(thread, nodes_[node].parent);
  }
  find_bursts();
}

void CallRuns::add_up() {
  for (auto id = static_cast<Id>(nodes_.size()); id-- > 1;) {
    Node& node = nodes_[id];
    Node& parent = nodes_[node.parent];
    parent.idle_pauses += node.idle_pauses;
    parent.wakes += node.wakes;
    parent.child_runs += node.wakes;
    parent.has_idle_wait |= node.has_idle_wait;
    parent.has_event_loop |= node.has_event_loop;
    node.pauses += node.single_pauses;
    parent.single_pauses += node.single_pauses;
    parent.child_runs += node.single_pauses;
    parent.first_seen = std::min(parent.first_seen, node.first_seen);
    parent.last_seen = std::max(parent.last_seen, node.last_seen);
  }
}

void CallRuns::find_bursts() {
  std::set<const std::pair<Id, Id>*> filled;
  for (const Run& run : runs_) {
    if (run.has_idle_wait) continue;
    const std::vector<std::pair<Id, Id>>& work = work_[run.thread];
    const auto stretch = std::ranges::upper_bound(work, run.first, {}, &std::pair<Id, Id>::second);
    if (stretch != work.end() && run.end - run.first > (stretch->second - stretch->first) / 2) filled.insert(&*stretch);
  }
  longest_bursts_.resize(profile_.recording().threads.size());
  for (const auto& [thread, work] : work_) {
    for (const std::pair<Id, Id>& stretch : work) {
      if (!filled.contains(&stretch))
        longest_bursts_[thread] = std::max(longest_bursts_[thread], stretch.second - stretch.first);
    }
  }
}

// Most nodes have one child, which needs no hash table.
Id CallRuns::child(Id parent, Node::Kind kind, Id key, Id frame) {
  const auto fresh = static_cast<Id>(nodes_.size());
  const Id first = steps_[parent].first_child;
  if (first == kNone) {
    steps_[parent].first_child = fresh;
  } else if (nodes_[first].kind == kind && nodes_[first].key == key) {
    return first;
  } else if (const Id known = index_.find_or_add({parent, static_cast<Id>(kind), key}, fresh); known != fresh) {
    return known;
  }
  const uint32_t depth = steps_[parent].depth + 1;
  nodes_.push_back({kind, parent, frame, key, depth});
  steps_.push_back({parent, depth});
  return fresh;
}

Id CallRuns::node_of_stack(Id stack) {
  constexpr uint32_t kDeepest = 256;  // Nodes. A frame has two: its function and its line.
  const Places& places = profile_.places();
  const auto [caller, frame] = profile_.recording().stacks[stack];
  const Id above = caller == kNone ? 0 : stack_nodes_[caller];
  if (places.is_folded(frame) || steps_[above].depth >= kDeepest) return above;
  const Id function = child(above, Node::Kind::kFunction, places.key(frame, Grain::kFunction), frame);
  return child(function, Node::Kind::kLine, places.key(frame, Grain::kLine), frame);
}

Id CallRuns::leaf_of(Id sample, Node::Kind kind) {
  Id& known = leaves_[sample].at(kind == Node::Kind::kIdle ? 1 : 0);
  if (known == 0) known = child(stack_nodes_[profile_.recording().samples[sample].stack], kind, 0, kNone);
  return known;
}

// The nodes that only one stack has were made one after another, up to that of its last line.
std::array<const void*, 5> CallRuns::memory_for(const Stay& stay) const {
  constexpr Id kStepsInCacheLine = 5;
  const Id stack = profile_.recording().samples[stay.sample].stack;
  const Id last = stack == kNone ? 0 : stack_nodes_[stack];
  const Id leaf = leaves_[stay.sample].front();
  return {&steps_[last], &steps_[last - std::min(last, kStepsInCacheLine)], &steps_[leaf], &nodes_[leaf],
          &nodes_[leaf].last_seen};
}

// Nearly all runs of a busy thread last one pause. So that their nodes need not be touched, such a path is counted at
// its leaf, and taken off again at the node above its top. `add_up` then passes each count on to the parent.
void CallRuns::close_single_pause(size_t depth, Id end) {
  const auto is_single = [&] { return open_.size() > std::max<size_t>(depth, 1) && open_.back().run.first + 1 == end; };
  if (!is_single() || open_.back().run.has_idle_wait) return;
  Node& leaf = nodes_[open_.back().run.node];
  ++leaf.single_pauses;
  leaf.first_seen = std::min(leaf.first_seen, end - 1);
  leaf.last_seen = std::max(leaf.last_seen, end - 1);
  while (is_single()) open_.pop_back();
  --nodes_[open_.back().run.node].single_pauses;
}

void CallRuns::close_to(size_t depth, Id end) {
  close_single_pause(depth, end);
  while (open_.size() > depth) {
    OpenRun closed = std::move(open_.back());
    open_.pop_back();
    Run& run = closed.run;
    run.end = end;
    Node& node = nodes_[run.node];
    node.pauses += run.end - run.first;
    node.first_seen = std::min(node.first_seen, run.first);
    node.last_seen = std::max(node.last_seen, run.end - 1);
    if (node.parent != kNone && !run.has_idle_wait) ++nodes_[node.parent].child_runs;
    if (!open_.empty()) open_.back().run.has_idle_wait |= run.has_idle_wait;
    if (run.end - run.first < 2) continue;
    const auto id = static_cast<Id>(runs_.size());
    for (const Id part : closed.parts) runs_[part].parent = id;
    if (!open_.empty()) open_.back().parts.push_back(id);
    runs_.push_back(run);
  }
}

void CallRuns::move_to(Id leaf, const Stay& stay) {
  // A thread that has run since has begun another wait.
  const bool renews_leaf = stay.ran && nodes_[leaf].kind == Node::Kind::kWait;
  const auto is_open = [&](Id node) {
    return steps_[node].depth < open_.size() && open_[steps_[node].depth].run.node == node;
  };
  entered_.clear();
  for (Id node = leaf; node != kNone && (!is_open(node) || (node == leaf && renews_leaf)); node = steps_[node].parent)
    entered_.push_back(node);
  if (entered_.empty()) return;
  close_to(steps_[entered_.back()].depth, last_end_);
  if (!open_.empty()) ++open_.back().run.turns;
  for (auto node = entered_.rbegin(); node != entered_.rend(); ++node)
    open_.push_back({{*node, stay.thread, stay.first}});
}

void CallRuns::add_work(const Stay& stay) {
  std::vector<std::pair<Id, Id>>& work = work_[stay.thread];
  if (work.empty() || work.back().second != stay.first) work.emplace_back(stay.first, stay.end);
  work.back().second = stay.end;
}

bool CallRuns::add_thread(Id thread, const Activities& activities) {
  constexpr size_t kStaysAhead = 8;
  const Recording& recording = profile_.recording();
  const std::vector<Stay>& history = profile_.history(thread);
  const IdleWaits idle_waits(profile_, activities, thread);
  bool has_idle_wait = false;
  // A stack that is cut short has another outermost frame, and would break every run.
  const auto is_whole = [&](const Stay& stay) { return recording.samples[stay.sample].end == End::kComplete; };
  const bool skips_partial = 2 * std::ranges::count_if(history, is_whole) > std::ssize(history);
  for (size_t i = 0; i < history.size(); ++i) {
    // Which nodes a stay needs is itself read from memory, and so is asked for earlier still.
    const Id later = history[std::min(i + 2 * kStaysAhead, history.size() - 1)].sample;
    __builtin_prefetch(&recording.samples[later]);
    __builtin_prefetch(&leaves_[later]);
    for (const void* address : memory_for(history[std::min(i + kStaysAhead, history.size() - 1)]))
      __builtin_prefetch(address);
    const Stay& stay = history[i];
    const Sample& sample = recording.samples[stay.sample];
    // A stand-in shows that the thread was running, but not that it was still under one call.
    const bool is_elsewhere = sample.is_stand_in() && sample.state == State::kRunning;
    if (is_elsewhere) add_work(stay);
    if (sample.stack == kNone || is_elsewhere || (skips_partial && !is_whole(stay)) ||
        sample.state == State::kStopped) {
      // Nothing is known of so long a time.
      if (stay.end - last_end_ > 2) close_to(0, last_end_);
      continue;
    }
    if (stay.ran && follows_missed_pauses(recording, stay.first)) close_to(0, last_end_);
    const Node::Kind kind = idle_waits.has(i)                 ? Node::Kind::kIdle
                            : sample.state == State::kRunning ? Node::Kind::kRunning
                                                              : Node::Kind::kWait;
    const Id leaf = leaf_of(stay.sample, kind);
    if (kind == Node::Kind::kIdle) {
      if (stay.ran && !open_.empty() && open_.back().run.node == leaf) ++nodes_[leaf].wakes;
      has_idle_wait = nodes_[leaf].has_idle_wait = true;
      nodes_[leaf].idle_pauses += stay.end - stay.first;
      nodes_[leaf].has_event_loop |= idle_waits.is_event_loop();
    } else {
      add_work(stay);
    }
    move_to(leaf, stay);
    open_.back().run.has_idle_wait = kind == Node::Kind::kIdle;
    last_end_ = stay.end;
  }
  close_to(0, last_end_);
  return has_idle_wait;
}

// All threads share node 0, whatever their jobs are.
bool CallRuns::caller_idles(const Run& run) const {
  const Id caller = nodes_[run.node].parent;
  return nodes_[caller].has_idle_wait && (caller != 0 || idling_threads_.contains(run.thread));
}

Duration CallRuns::span(const Run& run) const {
  return profile_.recording().pauses()[run.end - 1].time - profile_.recording().pauses()[run.first].time;
}

bool CallRuns::is_mostly_waiting(const Run& run) const {
  const Stay* stay = profile_.stay_at(run.thread, run.first + (run.end - run.first) / 2);
  return stay != nullptr && profile_.recording().samples[stay->sample].state != State::kRunning;
}

Id CallRuns::work_around(const Run& run) const {
  const std::vector<std::pair<Id, Id>>& work = work_.at(run.thread);
  const auto first = std::ranges::upper_bound(work, run.first, {}, &std::pair<Id, Id>::second);
  const auto last = std::ranges::lower_bound(work, run.end, {}, &std::pair<Id, Id>::second);
  return last == work.end() ? 0 : (run.first - first->first) + (last->second - run.end);
}

}  // namespace pausestack::report
