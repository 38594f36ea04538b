#pragma once

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "unwind/frames/code_reader.h"

namespace pausestack::unwind {

/// Where one instruction leads.
struct Flow {
  enum class Kind { kNext, kPadding, kCall, kJump, kBranch, kReturn, kTrap };

  Kind kind = Kind::kNext;
  unsigned size = 0;
  std::optional<uint64_t> target;

  [[nodiscard]] bool falls_through() const {
    return kind != Kind::kJump && kind != Kind::kReturn && kind != Kind::kTrap;
  }
  [[nodiscard]] bool jumps() const { return kind == Kind::kJump || kind == Kind::kBranch; }
};

/// An instruction set's model of what code does to a frame.
template <typename Model>
concept FrameModel = requires(Model model, typename Model::State state, uint64_t address, FrameLayout layout) {
  // Nothing if there is no instruction.
  { model.execute(address, state) } -> std::same_as<std::optional<Flow>>;
  model.describe(state, layout);
  { model.rule_at_return(state) } -> std::same_as<std::optional<FrameRule>>;
  // Keeps what is true on an earlier path too.
  state.join(state);
  // How far the stack pointer has come down, at least.
  { state.depth() } -> std::same_as<int64_t>;
};

/// CodeReader::trace_from_entry.
template <FrameModel Model>
class EntryTrace {
 public:
  using State = typename Model::State;

  EntryTrace(Model model, CodePoint point, std::optional<uint64_t> function)
      : model_(model), point_(point), function_(function) {}

  FrameLayout run(uint64_t entry, const State& first = {}) {
    constexpr int kMostInstructions = 40'000;
    paths_.push_back({entry, first});
    for (int budget = kMostInstructions; !paths_.empty(); --budget) {
      if (budget == 0) {
        at_point_.reset();
        return {.reached = layout_.reached, .may_leave = true};
      }
      Path path = paths_.back();
      paths_.pop_back();
      if (is_news(path)) step(path);
    }
    // The cases of a switch share the frame of the jump that picks one.
    const std::optional<State>& state = !at_point_ && entry == function_ ? at_switch_ : at_point_;
    if (state) model_.describe(*state, layout_);
    return layout_;
  }

  /// What holds on all paths that were found to lead there.
  [[nodiscard]] const std::optional<State>& state_at_point() const { return at_point_; }

 private:
  struct Path {
    uint64_t address;
    State state;
    bool after_call = false;  // Nothing but padding since a call, which may never return.
  };

  bool is_news(Path& path) {
    if (path.after_call && path.address == function_) return false;
    const auto [seen, is_first] = seen_.try_emplace(path.address, path.state);
    if (is_first) return true;
    // A function starts with no frame. Go jumps back there from code that follows its calls to panic.
    if (path.address == function_) return false;
    path.state.join(seen->second);
    return std::exchange(seen->second, path.state) != path.state;
  }

  void step(Path& path) {
    layout_.reached |= path.address == function_;
    if (point_.exact && path.address == point_.pc) arrive(path.state);
    const std::optional<Flow> flow = model_.execute(path.address, path.state);
    layout_.may_leave |= !flow;
    if (!flow) return;
    const uint64_t next = path.address + flow->size;
    if (!point_.exact && flow->kind == Flow::Kind::kCall && next == point_.pc) arrive(path.state);
    if (flow->jumps() && flow->target) paths_.push_back({*flow->target, path.state});
    if (flow->jumps() && !flow->target) {
      layout_.may_leave = true;  // Even if it is a switch, since a case may end in a tail call.
      if (!at_switch_ || path.state.depth() > at_switch_->depth()) at_switch_ = path.state;
    }
    const bool after_call = flow->kind == Flow::Kind::kCall || (flow->kind == Flow::Kind::kPadding && path.after_call);
    if (flow->falls_through()) paths_.push_back({next, path.state, after_call});
  }

  void arrive(const State& state) {
    layout_.reached = true;
    at_point_ = state;
  }

  Model model_;
  CodePoint point_;
  std::optional<uint64_t> function_;
  std::vector<Path> paths_;
  std::unordered_map<uint64_t, State> seen_;
  std::optional<State> at_point_, at_switch_;
  FrameLayout layout_;
};

/// CodeReader::trace_to_return.
template <FrameModel Model>
std::vector<FrameRule> find_return_rules(Model model, CodePoint point) {
  constexpr int kMostInstructions = 2'000;
  constexpr size_t kMostRules = 4;
  std::vector<FrameRule> rules;
  std::deque<std::pair<uint64_t, typename Model::State>> paths = {{point.pc, {}}};
  std::unordered_set<uint64_t> seen;
  for (int budget = kMostInstructions; budget > 0 && !paths.empty() && rules.size() < kMostRules; --budget) {
    auto [address, state] = paths.front();
    paths.pop_front();
    const std::optional<Flow> flow = seen.insert(address).second ? model.execute(address, state) : std::nullopt;
    if (!flow) continue;
    std::optional<FrameRule> rule = flow->kind == Flow::Kind::kReturn ? model.rule_at_return(state) : std::nullopt;
    const auto is_same = [&](const FrameRule& other) {
      return other.base == rule->base && other.offset == rule->offset;
    };
    if (rule && std::ranges::none_of(rules, is_same)) rules.push_back(std::move(*rule));
    if (flow->jumps() && flow->target) paths.emplace_back(*flow->target, state);
    if (flow->falls_through()) paths.emplace_back(address + flow->size, state);
  }
  return rules;
}

}  // namespace pausestack::unwind
