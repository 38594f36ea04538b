#include "unwind/locks/function_locks.h"

#include <algorithm>
#include <set>
#include <utility>

namespace pausestack::unwind {
namespace {

constexpr size_t kVisitsPerStep = 16;
constexpr uint64_t kFunctionAlignment = 16;

uint64_t point_key(uint64_t pc, bool is_return_address) { return pc << 1U | (is_return_address ? 1U : 0U); }

// Often a lock comes back by another way than it was taken, as out of a guard object.
bool may_release(const SymbolicLock& given, const SymbolicLock& held) {
  const bool is_global = given.address.unknown == 0;
  return is_global ? given == held : given.family == held.family && !given.address.surely_differs_from(held.address);
}

void release(const SymbolicLock& lock, std::vector<HeldLock>& held) {
  auto found = std::ranges::find(held.rbegin(), held.rend(), lock, &HeldLock::lock);
  if (found == held.rend())
    found =
        std::find_if(held.rbegin(), held.rend(), [&](const HeldLock& other) { return may_release(lock, other.lock); });
  if (found != held.rend()) held.erase(std::prev(found.base()));
}

// A call in a loop that never releases, as of a semaphore, counts once.
void take(const SymbolicLock& lock, uint64_t site, std::vector<HeldLock>& held) {
  std::erase_if(held, [&](const HeldLock& other) { return other.site == site && other.lock == lock; });
  held.push_back({lock, site});
}

// True if that changes `held`.
bool merge_held(std::vector<HeldLock>& held, std::vector<HeldLock> others) {
  constexpr unsigned kMostRevisions = 4;
  bool has_changed = false;
  for (HeldLock& own : held) {
    auto same = std::ranges::find(others, own.lock, &HeldLock::lock);
    if (same == others.end()) same = std::ranges::find(others, own.site, &HeldLock::site);
    const bool is_sure = own.is_sure && same != others.end() && same->is_sure;
    has_changed |= std::exchange(own.is_sure, is_sure) != is_sure;
    if (same == others.end()) continue;
    if (same->lock != own.lock && own.revisions < kMostRevisions) {
      own.lock = same->lock;
      ++own.revisions;
      has_changed = true;
    }
    others.erase(same);
  }
  for (const HeldLock& other : others) {
    const auto is_known = [&](const HeldLock& own) { return own.site == other.site || own.lock == other.lock; };
    if (std::ranges::any_of(held, is_known)) continue;
    held.push_back({other.lock, other.site, false});
    has_changed = true;
  }
  return has_changed;
}

// From the callee's terms into the caller's.
void substitute(std::vector<SymbolicLock>& locks, const SymbolicState& machine, const Architecture& architecture) {
  const Symbolic argument = machine.get(architecture.first_argument);
  for (SymbolicLock& lock : locks) {
    Symbolic& address = lock.address;
    if (address.unknown == 0) continue;
    const uint64_t reg = address.unknown - SymbolicState::at_entry(0).unknown;
    const bool is_register = reg < architecture.program_counter;
    const Symbolic base = is_register ? machine.get(static_cast<unsigned>(reg))
                                      : derive({address.unknown, argument.unknown, argument.offset});
    address = base.plus(address.offset);
  }
}

}  // namespace

bool FunctionLocks::PathState::merge(const PathState& other, uint64_t address) {
  bool has_changed = machine.merge(other.machine, address);
  has_changed |= merge_held(held, other.held);
  for (const auto member : {&PathState::tried, &PathState::failed}) {
    if (!(this->*member) || this->*member == other.*member) continue;
    (this->*member).reset();
    has_changed = true;
  }
  return has_changed;
}

FunctionLocks::FunctionLocks(const Architecture& architecture, SurroundingCode& code, uint64_t entry, size_t most_steps)
    : architecture_(architecture), code_(code) {
  if (decode(entry, most_steps) && follow_paths(entry)) {
    finish_points();
  } else {
    points_.clear();
    effects_.clear();
    may_return_ = true;
  }
  nodes_.clear();
  if (points_.empty()) loads_.clear();
}

bool FunctionLocks::decode(uint64_t entry, size_t most_steps) {
  for (std::vector<uint64_t> pending = {entry}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    const auto [known, is_new] = nodes_.try_emplace(address);
    Node& node = known->second;
    ++node.ways_in;
    if (!is_new) continue;
    if (nodes_.size() > most_steps) return false;
    node.step = code_.step_at(address).value_or(Step{.kind = Step::Kind::kReturn});
    link(address, node);
    pending.insert(pending.end(), node.next.begin(), node.next.end());
  }
  return true;
}

void FunctionLocks::link(uint64_t address, Node& node) {
  const Step& step = node.step;
  const bool is_direct = step.from.kind == Operand::Kind::kConstant;
  const bool is_jump = step.kind == Step::Kind::kJump;
  const bool stays_inside = (is_jump || step.is_branch()) && is_direct && !code_.is_entry(step.from.number);
  node.calls = step.kind == Step::Kind::kCall || (is_jump && !stays_inside);
  // A call that never returns may be the last instruction of its function, or be followed by padding alone.
  const uint64_t next = address + step.size;
  const bool is_last = (step.kind == Step::Kind::kCall || next % kFunctionAlignment == 0) && code_.is_entry(next);
  if (!is_jump && !is_last && step.kind < Step::Kind::kReturn) node.next.push_back(next);
  node.may_return =
      step.kind == Step::Kind::kReturn || ((is_jump || step.is_branch()) && !stays_inside) || (is_last && !node.calls);
  if (stays_inside) node.next.push_back(step.from.number);
}

// Only states at which paths meet are kept. One path is followed until it comes to such a place.
bool FunctionLocks::follow_paths(uint64_t entry) {
  std::map<uint64_t, PathState> meetings;
  std::multimap<uint64_t, PathState> pending;
  pending.emplace(entry, PathState{SymbolicState(architecture_)});
  for (size_t visits = 0; !pending.empty(); ++visits) {
    if (visits > kVisitsPerStep * nodes_.size()) return false;
    auto path = pending.extract(pending.begin());
    const uint64_t address = path.key();
    PathState& state = path.mapped();
    const Node& node = nodes_.at(address);
    if (node.ways_in > 1) {
      const auto [meeting, is_new] = meetings.try_emplace(address, state);
      if (!is_new && !meeting->second.merge(state, address)) continue;
      state = meeting->second;
    }
    advance(address, node, state);
    const bool goes_on = !effects_.contains(address) || !effects_.at(address).never_returns;
    may_return_ |= node.may_return && goes_on;
    const std::optional<Symbolic> tried = node.step.is_branch() ? std::exchange(state.tried, {}) : std::nullopt;
    for (size_t way = 0; goes_on && way < node.next.size(); ++way) {
      PathState& after = pending.emplace(node.next[way], state)->second;
      if (!tried || node.step.kind == Step::Kind::kBranch) continue;
      const bool has_succeeded = (way == 1) == (node.step.kind == Step::Kind::kBranchIfEqual);
      after.failed = has_succeeded ? std::nullopt : tried;
      if (has_succeeded) take({LockFamily::kInline, *tried}, address, after.held);
    }
  }
  return true;
}

void FunctionLocks::advance(uint64_t address, const Node& node, PathState& state) {
  const Step& step = node.step;
  note_point(point_key(address, false), state, std::nullopt);
  if (node.calls) {
    make_call(address, node, state);
  } else if (step.to.kind == Operand::Kind::kMemory) {
    const SymbolicLock word{LockFamily::kInline, state.machine.address_of(step.to)};
    const bool is_held = std::ranges::count(state.held, word, &HeldLock::lock) > 0;
    if (step.kind == Step::Kind::kCompareAndSwap) {
      std::erase_if(state.held, [&](const HeldLock& held) { return held.lock == word; });
      state.tried = word.address;
    } else if (step.kind == Step::Kind::kSwap || is_held) {
      release(word, state.held);
      effects_[address].gives = {word};
    }
  }
  state.machine.execute(step, address, loads_);
}

std::optional<uint64_t> FunctionLocks::call_target(uint64_t address, const Step& step, const SymbolicState& machine) {
  const Symbolic target = machine.read(step.from, address, loads_);
  if (target.unknown == 0) return target.offset;
  const auto slot = loads_.find(target.unknown);
  const bool is_in_fixed_slot = slot != loads_.end() && slot->second.unknown == 0 && target.offset == 0;
  return is_in_fixed_slot ? code_.read_pointer(slot->second.offset) : std::nullopt;
}

void FunctionLocks::make_call(uint64_t address, const Node& node, PathState& state) {
  const std::optional<uint64_t> target = call_target(address, node.step, state.machine);
  LockEffects effects = target ? code_.effects_of(*target) : LockEffects();
  substitute(effects.takes, state.machine, architecture_);
  substitute(effects.gives, state.machine, architecture_);
  const Symbolic argument = state.machine.get(architecture_.first_argument);
  if (std::exchange(state.failed, {}) == argument) effects = {.takes = {{LockFamily::kInline, argument}}};
  for (const SymbolicLock& lock : effects.gives) release(lock, state.held);
  // Of a call that takes several, there is no telling how far it has come.
  const std::optional<SymbolicLock> wanted =
      effects.takes.size() == 1 ? std::optional(effects.takes.front()) : std::nullopt;
  if (node.step.kind == Step::Kind::kCall) note_point(point_key(address + node.step.size, true), state, wanted);
  for (const SymbolicLock& lock : effects.takes) take(lock, address, state.held);
  effects_[address] = std::move(effects);
}

void FunctionLocks::note_point(uint64_t key, const PathState& state, std::optional<SymbolicLock> wanted) {
  points_.erase(key);
  if (!wanted && state.held.empty() && !state.tried) return;
  Point& point = points_.emplace(key, Point{state.machine, state.held, wanted}).first->second;
  // A signal often comes right after a slow instruction. Had that failed, another thread would be found to hold the
  // lock.
  if (state.tried) point.held.push_back({{LockFamily::kInline, *state.tried}});
}

bool FunctionLocks::can_reach_itself(uint64_t address) const {
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending = nodes_.at(address).next; !pending.empty();) {
    const uint64_t next = pending.back();
    pending.pop_back();
    const auto effects = effects_.find(next);
    if (!seen.insert(next).second || (effects != effects_.end() && effects->second.never_returns)) continue;
    pending.insert(pending.end(), nodes_.at(next).next.begin(), nodes_.at(next).next.end());
  }
  return seen.contains(address);
}

// A compare-and-swap that has no call to fall back on is part of something that is free of locks.
void FunctionLocks::finish_points() {
  std::set<SymbolicLock> taken_by_calls;
  std::set<SymbolicLock> given;
  for (const auto& [address, effects] : effects_) {
    taken_by_calls.insert(effects.takes.begin(), effects.takes.end());
    given.insert(effects.gives.begin(), effects.gives.end());
  }
  for (auto& [key, point] : points_) {
    std::erase_if(point.held, [&](const HeldLock& held) { return !taken_by_calls.contains(held.lock); });
    for (HeldLock& held : point.held)
      held.is_released_here =
          std::ranges::any_of(given, [&](const SymbolicLock& lock) { return may_release(lock, held.lock); });
    if (!point.wanted) continue;
    point.gives_it_back = given.contains(*point.wanted);
    const uint64_t call = std::prev(nodes_.lower_bound(key / 2))->first;
    point.is_in_loop = point.wanted->family == LockFamily::kSemaphore && can_reach_itself(call);
  }
  std::erase_if(points_, [](const auto& entry) { return entry.second.held.empty() && !entry.second.wanted; });
  std::erase_if(effects_, [](const auto& entry) { return entry.second.takes.empty() && entry.second.gives.empty(); });
}

const FunctionLocks::Point* FunctionLocks::at(uint64_t pc, bool is_return_address) const {
  const auto found = points_.find(point_key(pc, is_return_address));
  return found != points_.end() ? &found->second : nullptr;
}

LockEffects FunctionLocks::net_effects() const {
  std::set<SymbolicLock> takes;
  std::set<SymbolicLock> gives;
  for (const auto& [address, effects] : effects_) {
    takes.insert(effects.takes.begin(), effects.takes.end());
    gives.insert(effects.gives.begin(), effects.gives.end());
  }
  const auto unmatched = [](const std::set<SymbolicLock>& locks, const std::set<SymbolicLock>& opposites) {
    std::vector<SymbolicLock> left;
    std::ranges::copy_if(locks, std::back_inserter(left), [&](const SymbolicLock& lock) {
      return std::ranges::all_of(opposites, [&](const SymbolicLock& other) {
        return other.family != lock.family || other.address.surely_differs_from(lock.address);
      });
    });
    return left;
  };
  return {unmatched(takes, gives), unmatched(gives, takes), !may_return_};
}

}  // namespace pausestack::unwind
