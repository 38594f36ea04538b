#include "unwind/arch/aarch64/frames.h"

#include <array>

#include "unwind/arch/aarch64/decoder.h"
#include "unwind/frames/path_trace.h"

namespace pausestack::unwind::aarch64 {
namespace {

constexpr uint8_t kNoValue = 0xff;
constexpr uint8_t kConstant = 0xfe;

// A value in terms of the registers as they were where the trace began.
struct Term {
  uint8_t origin = kNoValue;  // A register, or one of the two above.
  bool loaded = false;        // The word at that address.
  uint64_t offset = 0;

  static Term first(unsigned reg) { return {static_cast<uint8_t>(reg)}; }
  bool operator==(const Term&) const = default;
  [[nodiscard]] bool is(unsigned wanted) const { return origin == wanted && !loaded; }
  [[nodiscard]] bool is_plain() const { return origin != kNoValue && !loaded; }
  [[nodiscard]] int64_t distance() const { return static_cast<int64_t>(offset); }
  [[nodiscard]] Term plus(uint64_t amount) const { return is_plain() ? Term{origin, false, offset + amount} : Term(); }
};

class FrameState {
 public:
  FrameState() {
    for (unsigned reg = 0; reg < registers_.size(); ++reg) registers_.at(reg) = Term::first(reg);
  }
  bool operator==(const FrameState&) const = default;

  [[nodiscard]] Term get(unsigned reg) const { return registers_.at(reg); }
  /// Where the first value of a callee-saved register, or of the link register, has been stored.
  [[nodiscard]] Term slot(unsigned reg) const { return slots_.at(reg - kFirstCalleeSaved); }
  [[nodiscard]] int64_t depth() const { return depth_; }

  [[nodiscard]] Term read(const Operand& operand) const {
    if (operand.kind == Operand::Kind::kConstant) return {kConstant, false, operand.number};
    if (operand.kind == Operand::Kind::kRegister) return get(operand.reg.value_or(0));
    const Term address = operand.kind == Operand::Kind::kMemory && operand.size == 8 ? address_of(operand) : Term();
    if (!address.is_plain()) return {};
    const auto* const saved = std::ranges::find(slots_, address);
    if (saved != slots_.end()) return Term::first(kFirstCalleeSaved + static_cast<unsigned>(saved - slots_.begin()));
    return {address.origin, true, address.offset};
  }

  void execute(const Step& step) {
    constexpr uint64_t kChangedByCall = ((uint64_t{1} << kFirstCalleeSaved) - 1) | uint64_t{1} << kLr;
    if (step.kind == Step::Kind::kCopy) {
      copy(step);
    } else if (step.kind == Step::Kind::kReturn) {
      registers_.at(kPc) = read(step.from);
    } else {
      write(step.to, step.kind == Step::Kind::kAddressOf ? address_of(step.from) : Term());
    }
    const uint64_t clobbers = step.kind == Step::Kind::kCall ? kChangedByCall : step.clobbers;
    for (unsigned reg = 0; reg <= kSp && clobbers >> reg != 0; ++reg) {
      if (((clobbers >> reg) & 1U) != 0) registers_.at(reg) = {};
    }
    if (get(kSp).is(kSp)) depth_ = static_cast<int64_t>(-get(kSp).offset);
  }

  void join(const FrameState& earlier) {
    const auto common = [](Term one, Term other) { return one == other ? one : Term(); };
    std::ranges::transform(registers_, earlier.registers_, registers_.begin(), common);
    std::ranges::transform(slots_, earlier.slots_, slots_.begin(), common);
    // A loop that pops would otherwise never settle.
    depth_ = earlier.get(kSp).is(kSp) ? std::min(depth_, earlier.depth_) : earlier.depth_;
  }

 private:
  [[nodiscard]] Term address_of(const Operand& operand) const {
    const Term base = (operand.reg ? get(*operand.reg) : Term{kConstant}).plus(operand.number);
    if (!operand.index) return base;
    const Term index = get(*operand.index);
    return index.is(kConstant) ? base.plus(index.offset * operand.scale) : Term();
  }

  void write(const Operand& operand, Term value) {
    if (operand.size != 8) value = value.is(kConstant) ? Term{kConstant, false, value.offset & UINT32_MAX} : Term();
    if (operand.kind == Operand::Kind::kRegister) registers_.at(operand.reg.value_or(0)) = value;
    const bool is_save = operand.kind == Operand::Kind::kMemory && value.origin >= kFirstCalleeSaved &&
                         value.origin <= kLr && value == Term::first(value.origin);
    const Term address = is_save ? address_of(operand) : Term();
    if (address.is(kSp)) slots_.at(value.origin - kFirstCalleeSaved) = address;
  }

  void copy(const Step& step) {
    const Term value = read(step.from);
    if (const std::optional<Step> second = step.second_copy()) write(second->to, read(second->from));
    write(step.to, value);
    const std::optional<unsigned> base = step.memory_operand().reg;
    if (base && step.base_change != 0) registers_.at(*base) = get(*base).plus(step.base_change);
  }

  std::array<Term, kPc + 1> registers_;
  std::array<Term, kLr + 1 - kFirstCalleeSaved> slots_;
  int64_t depth_ = 0;
};

Flow::Kind flow_kind(const Step& step, uint32_t word) {
  if (step.is_branch()) return Flow::Kind::kBranch;
  // clang-format off
  switch (step.kind) {
    case Step::Kind::kCall:   return Flow::Kind::kCall;
    case Step::Kind::kJump:   return Flow::Kind::kJump;
    case Step::Kind::kReturn: return Flow::Kind::kReturn;
    case Step::Kind::kTrap:   return Flow::Kind::kTrap;
    default:                  return word == kNop ? Flow::Kind::kPadding : Flow::Kind::kNext;
  }
  // clang-format on
}

// A slot comes first, since a sleeping thread shows no register. Go has one just below sp.
std::vector<FrameRule::Saved> saved_since_entry(const FrameState& state) {
  std::vector<FrameRule::Saved> list;
  for (unsigned reg = kFirstCalleeSaved; reg <= kLr; ++reg) {
    const Term slot = state.slot(reg);
    const bool is_intact = state.get(reg) == Term::first(reg);
    const bool is_in_slot = slot.is(kSp) && (!is_intact || static_cast<int64_t>(-slot.offset) <= state.depth());
    FrameRule::Saved saved{.reg = reg == kLr ? kPc : reg, .offset = slot.distance(), .lost = !is_in_slot && !is_intact};
    if (!is_in_slot && is_intact) saved.holder = kLr;
    if (!saved.holder || reg == kLr) list.push_back(saved);
  }
  return list;
}

// Compilers make such a call through x16 or x17. The target of a switch would have been computed on the way.
bool is_tail_call_by_pointer(const Step& step, const FrameState& state) {
  const unsigned reg = step.from.reg.value_or(0);
  if (step.kind != Step::Kind::kJump || (reg != 16 && reg != 17)) return false;
  const Term target = state.get(reg);
  return target.origin < kSp && target == Term::first(target.origin);
}

struct Model {
  using State = FrameState;

  std::optional<Flow> execute(uint64_t address, State& state) const {
    const std::optional<uint64_t> word = code.read_integer(address, kInstructionSize);
    if (!word) return std::nullopt;
    Step step = decode(static_cast<uint32_t>(*word), address);
    if (tail_calls_return && is_tail_call_by_pointer(step, state)) {
      step.kind = Step::Kind::kReturn;
      step.from.reg = kLr;
    }
    Flow flow{flow_kind(step, static_cast<uint32_t>(*word)), kInstructionSize};
    const Term target = flow.jumps() || flow.kind == Flow::Kind::kCall ? state.read(step.from) : Term();
    if (target.origin == kConstant) flow.target = target.loaded ? code.read_integer(target.offset, 8) : target.offset;
    state.execute(step);
    return flow;
  }

  static void describe(const State& state, FrameLayout& layout) {
    const auto rule_from = [&](unsigned base) -> std::optional<FrameRule> {
      if (!state.get(base).is(kSp)) return std::nullopt;
      return FrameRule{
          .base = base, .offset = static_cast<int64_t>(-state.get(base).offset), .saved = saved_since_entry(state)};
    };
    layout.from_sp = rule_from(kSp);
    layout.from_fp = rule_from(kFp);
    // The frame record may lie at the very bottom.
    layout.least_size = 0;
  }

  static std::optional<FrameRule> rule_at_return(const State& state) {
    const Term sp = state.get(kSp);
    if (!sp.is(kSp) && !sp.is(kFp)) return std::nullopt;
    FrameRule rule{.base = sp.origin, .offset = sp.distance()};
    const auto add = [&](unsigned reg) {
      const Term value = state.get(reg);
      rule.saved.push_back({.reg = reg,
                            .offset = static_cast<int64_t>(value.offset - sp.offset),
                            .lost = !value.loaded || value.origin != sp.origin});
    };
    for (unsigned reg = kFirstCalleeSaved; reg <= kFp; ++reg) {
      if (state.get(reg) != Term::first(reg)) add(reg);
    }
    add(kPc);
    FrameRule::Saved& pc = rule.saved.back();
    if (state.get(kPc) == Term::first(kLr)) pc = {.reg = kPc, .holder = kLr};
    return pc.lost ? std::nullopt : std::optional(std::move(rule));
  }

  const Memory& code;
  bool tail_calls_return = false;
};

bool changes_register(const Step& step, unsigned reg) {
  const auto is_it = [reg](const Operand& operand) {
    return operand.kind == Operand::Kind::kRegister && operand.reg == reg;
  };
  return is_it(step.to) || (step.base_change != 0 && step.memory_operand().reg == reg);
}

// The instructions that have just run before `pc`, the last first, unless something has jumped in among them.
std::vector<Step> steps_before(const Memory& code, uint64_t pc, size_t most) {
  std::vector<Step> steps;
  for (uint64_t address = pc - kInstructionSize; steps.size() < most; address -= kInstructionSize) {
    const Step step = decode(word_at(code, address), address);
    if (step.kind >= Step::Kind::kCall) break;
    steps.push_back(step);
  }
  return steps;
}

}  // namespace

FrameLayout trace_from_entry(const Memory& code, uint64_t entry, CodePoint point, std::optional<uint64_t> function) {
  return EntryTrace(Model{code}, point, function).run(entry);
}

std::vector<FrameRule> trace_to_return(const Memory& code, CodePoint point) {
  return find_return_rules(Model{.code = code, .tail_calls_return = true}, point);
}

bool may_pass(const Memory& code, uint64_t function, uint64_t pc, CodePoint leaf, const Registers& registers) {
  constexpr unsigned kLastArgument = 8;
  const Model model{code};
  EntryTrace to_call(model, {pc - kInstructionSize, true}, function);
  // Paths through a switch are not followed, and may bring other constants.
  const bool is_incomplete = to_call.run(function).may_leave;
  const std::optional<FrameState>& at_call = to_call.state_at_point();
  if (is_incomplete || !at_call) return true;
  FrameState after_call = *at_call;
  const std::optional<uint64_t> callee = model.execute(pc - kInstructionSize, after_call).value_or(Flow()).target;
  if (!callee) return true;

  // The kernel shows the registers as they were before a system call.
  if (word_at(code, leaf.pc - kInstructionSize) == kSystemCall) leaf.pc -= kInstructionSize;
  EntryTrace to_leaf(model, leaf, std::nullopt);
  to_leaf.run(*callee, *at_call);
  const std::optional<FrameState>& at_leaf = to_leaf.state_at_point();
  for (unsigned reg = 0; at_leaf && reg <= kLastArgument; ++reg) {
    const Term passed = at_leaf->get(reg);
    if (passed.is(kConstant) && static_cast<uint32_t>(passed.offset ^ registers.get(reg).value_or(passed.offset)) != 0)
      return false;
  }
  return true;
}

// Up to release 14, clang describes a frame only once it is whole, and never its end.
bool may_have_stale_cfi(const Memory& code, uint64_t pc) {
  constexpr size_t kLongestPrologue = 16;
  return std::ranges::any_of(steps_before(code, pc, kLongestPrologue), [](const Step& step) {
    return changes_register(step, kSp) || changes_register(step, kFp);
  });
}

// Go has the return address at the bottom of a frame.
FrameRule go_frame_rule(int64_t size) {
  FrameRule::Saved pc{.reg = kPc, .offset = -size};
  if (size == 0) pc.holder = kLr;
  return {.base = kSp, .offset = size, .saved = {pc}};
}

// The stub that calls the lazy binder pushes two registers.
FrameRule stub_rule(const Memory& code, uint64_t pc) {
  constexpr size_t kLongestStub = 6;
  FrameRule rule{.base = kSp, .saved = {{.reg = kPc, .holder = kLr}}};
  for (const Step& step : steps_before(code, pc, kLongestStub)) {
    if (changes_register(step, kSp)) rule.offset -= static_cast<int64_t>(step.base_change);
  }
  return rule;
}

FrameRule frame_record_rule(unsigned base, int64_t offset) {
  FrameRule rule{.base = base,
                 .offset = offset + 16,
                 .saved = {{.reg = kFp, .offset = -16}, {.reg = kPc, .offset = -8}},
                 .has_open_size = true};
  for (unsigned reg = kFirstCalleeSaved; reg < kFp; ++reg) rule.saved.push_back({.reg = reg, .lost = true});
  return rule;
}

}  // namespace pausestack::unwind::aarch64
