// A thread that waits in exit, or in a destructor, for another that is not going to stop.
#include <algorithm>

#include "report/findings/rules/rules.h"

namespace pausestack::report {
namespace {

enum class Ending { kNeither, kExit, kDestructor };

// What a thread is in the middle of, if that ends a process or an object.
class Endings {
 public:
  explicit Endings(const Evidence& evidence)
      : evidence_(evidence),
        exits_(evidence.places.stacks_with(Role::kExit)),
        interpreter_exits_(evidence.places.stacks_with(Role::kInterpreterExit)),
        destructors_(evidence.places.stacks_with(Role::kDestructor)) {}

  /// A server may leave its threads to a library's destructor on purpose.
  [[nodiscard]] Ending of(const Stay& stay) const {
    const Id stack = evidence_.recording.samples[stay.sample].stack;
    const Wait* wait = evidence_.profile.wait_of(stay);
    if (stack == kNone || wait == nullptr || !wait->is_for_thread() || wait->is_for_lock()) return Ending::kNeither;
    const bool is_server = evidence_.activities.is_server(evidence_.process_of(stay.thread));
    if (exits_[stack] || (interpreter_exits_[stack] && !is_server)) return Ending::kExit;
    if (!destructors_[stack]) return Ending::kNeither;
    const auto is_destructor = [this](Id frame) {
      return has_role(evidence_.places.function_name(frame), Role::kDestructor);
    };
    const bool is_own = std::ranges::any_of(evidence_.places.own_frames(stack, 4), is_destructor);
    return is_own || (wait->kind == WaitKind::kJoin && !is_server) ? Ending::kDestructor : Ending::kNeither;
  }

 private:
  const Evidence& evidence_;
  std::vector<bool> exits_, interpreter_exits_, destructors_;
};

// Destroying a condition variable waits for the threads that are on it.
std::vector<Stay> find_suspects(const Evidence& evidence, const Stay& ending) {
  const auto variable_of = [&](const Stay& stay) {
    const Wait* wait = evidence.profile.wait_of(stay);
    return wait != nullptr ? wait->object.substr(0, wait->object.find('+')) : "";
  };
  std::vector<Stay> others;
  for (const Id thread : evidence.threads_by_process.at(evidence.process_of(ending.thread))) {
    if (thread != ending.thread && !evidence.profile.has_ended(thread))
      others.push_back(evidence.profile.history(thread).back());
  }
  const auto is_elsewhere = [&](const Stay& stay) { return variable_of(stay) != variable_of(ending); };
  if (!std::ranges::all_of(others, is_elsewhere)) std::erase_if(others, is_elsewhere);
  return others;
}

// A lock convoy is work too, though one glimpse may find a thread waiting throughout.
bool is_at_work(const Evidence& evidence, Id thread) {
  const auto spins = [thread](const Spin& spin) {
    return spin.is_proven && std::ranges::count(spin.threads, thread) > 0;
  };
  const Tally& tally = evidence.of_thread(thread);
  const Wait* wait = evidence.profile.wait_of(evidence.profile.history(thread).back());
  const bool has_turns = wait != nullptr && wait->is_for_lock() && evidence.profile.anything_ran();
  const bool gets_on = tally[Activity::kRunning] > 0 || evidence.activities.moves(thread) > 0 || has_turns;
  return gets_on && tally[Activity::kRunning] + tally[Activity::kMidWork] >= threshold::kMost * tally.total() &&
         std::ranges::none_of(evidence.liveness.spins, spins);
}

// Many programs start their workers and then wait for them in a destructor, or at exit.
bool waits_for_workers(const Evidence& evidence, const Stay& stay) {
  std::vector<Id> awaited = evidence.owner_threads(stay);
  if (awaited.empty()) awaited = evidence.threads_by_process.at(evidence.process_of(stay.thread));
  return std::ranges::any_of(awaited, [&](Id thread) { return thread != stay.thread && is_at_work(evidence, thread); });
}

Finding ending_finding(const Evidence& evidence, const Stay& stay, Ending ending) {
  std::vector<Id> involved = evidence.owner_threads(stay);
  involved.push_back(stay.thread);
  WaitTotal total{.activity = evidence.activities.of(stay), .typical = stay, .stays = {stay}};
  return {.details = found::StuckEnding{std::move(total), ending == Ending::kExit, find_suspects(evidence, stay)},
          .kind = FindingKind::kBlocked,
          .aspect = Aspect::kHang,
          .threads = {stay.thread},
          .weight = evidence.profile.weight(stay),
          .typical = stay,
          .cure = Cure::kStopThreadFirst,
          .explains = {{involved, kOwnAspects}}};
}

}  // namespace

void find_stuck_endings(const Evidence& evidence, Findings& findings) {
  constexpr size_t kMostTold = 4;
  const Endings endings(evidence);
  size_t count = 0;
  for (const WaitTotal& total : evidence.waits) {
    for (const Id thread : evidence.blocked_throughout(total)) {
      const Stay& stay = evidence.profile.history(thread).back();
      const Ending ending = endings.of(stay);
      if (ending == Ending::kNeither || count == kMostTold || waits_for_workers(evidence, stay)) continue;
      findings.push_back(ending_finding(evidence, stay, ending));
      ++count;
    }
  }
}

}  // namespace pausestack::report
