#include "report/profile/known_costs.h"

#include <algorithm>
#include <map>

#include "report/knowledge/known_paths.h"
#include "report/profile/pattern.h"
#include "report/recording/call_wrapper.h"

namespace pausestack::report {
namespace {

struct WeighedPath {
  std::vector<Id> frames;  // Outermost first.
  double weight;
};

bool runs_in_kernel(const Sample& sample) { return sample.state == State::kRunning && sample.mode == Mode::kKernel; }

Id heaviest_key(const std::map<Id, double>& weights) {
  const auto most = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
  return most == weights.end() ? kNone : most->first;
}

// Goes inwards for as long as one callee has a fair part of the whole.
std::vector<Id> common_path(std::vector<WeighedPath> paths, double total) {
  constexpr size_t kDeepest = 64;
  std::vector<Id> path;
  for (size_t depth = 0; depth < kDeepest; ++depth) {
    std::map<Id, double> weights;
    std::erase_if(paths, [depth](const WeighedPath& other) { return other.frames.size() <= depth; });
    for (const WeighedPath& other : paths) weights[other.frames[depth]] += other.weight;
    const Id next = heaviest_key(weights);
    if (next == kNone || weights[next] < total / 3) break;
    path.insert(path.begin(), next);
    std::erase_if(paths, [&](const WeighedPath& other) { return other.frames[depth] != next; });
  }
  return path;
}

}  // namespace

KnownCosts::KnownCosts(const Profile& profile)
    : profile_(profile),
      unwinding_(profile.places().stacks_with(Role::kUnwinding)),
      collecting_(profile.places().stacks_with(Role::kGarbageCollection)),
      compiling_(profile.places().stacks_with(Role::kSourceCompilation)) {
  for (const Thread& thread : profile.recording().threads)
    collectors_.push_back(has_role(thread.name, Role::kCollectorThread));
}

bool KnownCosts::is_collecting(const Stay& stay) const {
  const Recording& recording = profile_.recording();
  const Id stack = recording.samples[stay.sample].stack;
  return (stack != kNone && collecting_[stack]) || collectors_[stay.thread];
}

KnownCost KnownCosts::largest(std::span<const Stay> stays) const {
  std::array<KnownCost, 4> costs = {{{kUnwindingWork}, {kCollectingWork}, {kBarrierWork}, {kCompilingWork}}};
  for (const Stay& stay : stays) {
    const Sample& sample = profile_.recording().samples[stay.sample];
    if (sample.state != State::kRunning || sample.stack == kNone) continue;
    if (unwinding_[sample.stack]) costs[0].weight += profile_.weight(stay);
    if (is_collecting(stay)) costs[1].weight += profile_.weight(stay);
    if (is_at_openmp_barrier(profile_.places(), sample.stack)) costs[2].weight += profile_.weight(stay);
    if (compiling_[sample.stack]) costs[3].weight += profile_.weight(stay);
  }
  return std::ranges::max(costs, {}, &KnownCost::weight);
}

// The runtime is seldom installed with names for its barriers. But where it has called none of the user's code, and
// was entered for nothing else, it is waiting for the rest of the team.
bool is_at_openmp_barrier(const Places& places, Id stack) {
  constexpr size_t kDeepest = 32;
  if (!places.has_openmp()) return false;
  const Recording& recording = places.recording();
  bool is_in_runtime = false;
  for (size_t depth = 0; stack != kNone && depth < kDeepest; ++depth, stack = recording.stacks[stack].caller) {
    const Id frame = recording.stacks[stack].frame;
    if (!places.is_in_openmp(recording.frames[frame]) && !places.is_library(frame)) break;
    if (has_role(places.function_name(frame), Role::kOpenMpWork)) return false;
    is_in_runtime |= places.is_in_openmp(recording.frames[frame]);
  }
  return is_in_runtime;
}

KernelWork find_kernel_work(const Profile& profile, std::span<const Stay> stays) {
  const Recording& recording = profile.recording();
  const Places& places = profile.places();
  KernelWork work;
  std::map<Id, double> kernel_stacks;
  std::map<Id, double> calls;
  for (const Stay& stay : stays) {
    const Sample& sample = recording.samples[stay.sample];
    if (!runs_in_kernel(sample)) continue;
    work.weight += profile.weight(stay);
    if (sample.kernel_stack != kNone) kernel_stacks[sample.kernel_stack] += profile.weight(stay);
    if (sample.stack != kNone) calls[wrapper_frame(recording, sample.stack)] += profile.weight(stay);
  }
  const Id call = heaviest_key(calls);
  if (call != kNone && calls[call] > work.weight / 2 && places.is_library(call) &&
      !places.function_name(call).empty()) {
    work.call = call;
    work.call_weight = calls[call];
  }

  std::vector<WeighedPath> paths;
  for (const auto& [stack, weight] : kernel_stacks) {
    std::vector<Id> frames = recording.frames_of(stack);
    work.traced_weight += weight;
    if (has_role(places.function_name(frames.back()), Role::kPageFault)) work.fault_weight += weight;
    std::erase_if(frames, [&](Id frame) { return has_role(places.function_name(frame), Role::kKernelEntry); });
    std::ranges::reverse(frames);
    paths.push_back({std::move(frames), weight});
  }
  work.path = common_path(std::move(paths), work.traced_weight);
  return work;
}

std::vector<Stay> stays_in_call(const Recording& recording, std::span<const Stay> stays, Id call) {
  std::vector<Stay> found;
  for (const Stay& stay : stays) {
    const Sample& sample = recording.samples[stay.sample];
    if (runs_in_kernel(sample) && sample.stack != kNone && wrapper_frame(recording, sample.stack) == call)
      found.push_back(stay);
  }
  return found;
}

}  // namespace pausestack::report
