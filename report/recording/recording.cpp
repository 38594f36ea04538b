#include "report/recording/recording.h"

#include <algorithm>

namespace pausestack::report {

void Recording::begin_run(Run run) {
  for (Id thread = runs.empty() ? 0 : runs.back().first_thread; thread < open_stays_.size(); ++thread)
    close_stay(thread);
  run.first_thread = run.end_thread = static_cast<Id>(threads.size());
  run.first_pause = run.end_pause = static_cast<Id>(pauses_.size());
  runs.push_back(std::move(run));
}

void Recording::append(const PauseChanges& changes) {
  open_stays_.resize(threads.size(), kNone);
  for (const Id thread : changes.gone) close_stay(thread);
  for (const PauseChanges::Change& change : changes.changes) {
    close_stay(change.thread);
    open_stays_[change.thread] = static_cast<Id>(stays_.size());
    stays_.push_back({change.thread, change.sample, static_cast<Id>(pauses_.size()), kNone, change.ran});
  }
  pauses_.push_back(changes.pause);
  // A thread can end in the very pause that has sampled it.
  for (const Id thread : changes.gone) close_stay(thread);
  readings.append(changes.readings);
  runs.back().end_pause = static_cast<Id>(pauses_.size());
  runs.back().end_thread = static_cast<Id>(threads.size());
  runs.back().duration = std::max(runs.back().duration, changes.pause.time);
}

void Recording::close_stay(Id thread) {
  if (open_stays_[thread] != kNone) stays_[open_stays_[thread]].end = static_cast<Id>(pauses_.size());
  open_stays_[thread] = kNone;
}

const Stay* Recording::open_stay(Id thread) const {
  const bool is_open = thread < open_stays_.size() && open_stays_[thread] != kNone;
  return is_open ? &stays_[open_stays_[thread]] : nullptr;
}

std::optional<uint64_t> Recording::address_of(const Frame& frame, Id process) const {
  if (frame.address || !frame.offset) return frame.address;
  const auto bias = biases.find({process, frame.module, frame.load});
  return bias == biases.end() ? std::nullopt : std::optional(*frame.offset + bias->second);
}

Run Recording::total_of_runs() const {
  Run total;
  for (const Run& run : runs) {
    total.missed += run.missed;
    total.late += run.late;
  }
  return total;
}

std::vector<Id> Recording::frames_of(Id stack) const {
  std::vector<Id> result;
  for (; stack != kNone; stack = stacks[stack].caller) result.push_back(stacks[stack].frame);
  return result;
}

std::vector<bool> Recording::stacks_with(const std::function<bool(Id)>& matches) const {
  std::vector<bool> found(stacks.size());
  for (Id id = 0; id < stacks.size(); ++id)
    found[id] = (stacks[id].caller != kNone && found[stacks[id].caller]) || matches(stacks[id].frame);
  return found;
}

std::string_view Recording::function_name(const Frame& frame) const {
  return frame.function == kNone ? std::string_view() : functions[frame.function].name;
}

std::string_view Recording::source_text(const Frame& frame) const {
  const auto source = sources.find(frame.file);
  if (source == sources.end()) return {};
  const auto line = source->second.lines.find(frame.line);
  return line == source->second.lines.end() ? std::string_view() : line->second;
}

}  // namespace pausestack::report
