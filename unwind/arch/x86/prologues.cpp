#include "unwind/arch/x86/prologues.h"

#include <algorithm>
#include <utility>

#include "unwind/frames/path_trace.h"

namespace pausestack::unwind::x86 {
namespace {

using Kind = Instruction::Kind;

// A value in terms of sp and fp as they were where the trace began. An unknown sp keeps its last known offset.
struct Term {
  enum class Base { kSp, kFp, kUnknown };
  Base base = Base::kUnknown;
  int64_t offset = 0;
  bool loaded = false;  // The word at that address.

  bool operator==(const Term&) const = default;
  [[nodiscard]] bool is(Base wanted) const { return base == wanted && !loaded; }
  [[nodiscard]] Term plus(int64_t amount) const { return loaded ? Term() : Term{base, offset + amount}; }
};

constexpr Term kFirstFp{Term::Base::kFp};

struct State {
  Term sp{Term::Base::kSp};
  Term fp = kFirstFp;
  Term fp_slot;  // Where the first fp was saved.

  bool operator==(const State&) const = default;

  void store_fp(Term address) {
    if (fp == kFirstFp && address.base != Term::Base::kUnknown) fp_slot = address;
  }
  void load_fp(Term address) {
    const bool is_saved = address.base != Term::Base::kUnknown && address == fp_slot;
    fp = is_saved ? kFirstFp : Term{address.base, address.offset, true};
  }
  void execute(const Instruction& instruction, int64_t word);
  void join(const State& other);
  [[nodiscard]] int64_t depth() const { return -sp.offset; }
};

void State::execute(const Instruction& instruction, int64_t word) {
  // clang-format off
  switch (instruction.kind) {
    case Kind::kPush:     sp = sp.plus(-word); break;
    case Kind::kPushFp:   sp = sp.plus(-word); store_fp(sp); break;
    case Kind::kPop:      sp = sp.plus(word); break;
    case Kind::kLeave:    sp = fp.plus(0); [[fallthrough]];
    case Kind::kPopFp:    load_fp(sp); sp = sp.plus(word); break;
    case Kind::kAddSp:    sp = sp.plus(instruction.amount); break;
    case Kind::kLoseSp:   sp.base = Term::Base::kUnknown; break;
    case Kind::kFpFromSp: fp = sp.plus(instruction.amount); break;
    case Kind::kSpFromFp: sp = fp.plus(instruction.amount); break;
    case Kind::kStoreFp:  store_fp(sp.plus(instruction.amount)); break;
    case Kind::kLoadFp:   load_fp(sp.plus(instruction.amount)); break;
    case Kind::kLoseFp:   fp = {}; break;
    default:              break;
  }
  // clang-format on
}

void State::join(const State& other) {
  if (sp != other.sp) sp = {Term::Base::kUnknown, std::max(sp.offset, other.sp.offset)};
  // A loop that pops would otherwise never settle.
  if (other.sp.base == Term::Base::kUnknown) sp = other.sp;
  if (fp != other.fp) fp = {};
  if (fp_slot != other.fp_slot) fp_slot = {};
}

// Code analysis follows no callee-saved register but fp.
FrameRule make_rule(const Architecture& architecture, unsigned base, int64_t offset, FrameRule::Saved fp,
                    bool fp_kept) {
  FrameRule rule{.base = base, .offset = offset};
  rule.saved.push_back({.reg = architecture.program_counter, .offset = -int64_t{architecture.word_size}});
  for (unsigned reg = 0; reg < architecture.register_count(); ++reg) {
    if (architecture.preserves(reg) && reg != architecture.frame_pointer)
      rule.saved.push_back({.reg = reg, .lost = true});
  }
  fp.reg = architecture.frame_pointer;
  if (!fp_kept) rule.saved.push_back(std::move(fp));
  return rule;
}

void describe_frame(const State& state, const Architecture& architecture, FrameLayout& layout) {
  const int64_t word = architecture.word_size;
  const FrameRule::Saved fp{.offset = state.fp_slot.offset - word, .lost = !state.fp_slot.is(Term::Base::kSp)};
  const bool fp_kept = state.fp == kFirstFp;
  if (state.sp.is(Term::Base::kSp)) {
    layout.from_sp = make_rule(architecture, architecture.stack_pointer, word - state.sp.offset, fp, fp_kept);
  }
  if (state.fp.is(Term::Base::kSp)) {
    layout.from_fp = make_rule(architecture, architecture.frame_pointer, word - state.fp.offset, fp, fp_kept);
  }
  layout.least_size = static_cast<uint64_t>(std::max(word, word - state.sp.offset));
}

std::optional<FrameRule> rule_at_return(const State& state, const Architecture& architecture) {
  if (state.sp.loaded || state.sp.base == Term::Base::kUnknown) return std::nullopt;
  const unsigned base = state.sp.is(Term::Base::kSp) ? architecture.stack_pointer : architecture.frame_pointer;
  const int64_t offset = state.sp.offset + architecture.word_size;
  const FrameRule::Saved fp{.offset = state.fp.offset - offset,
                            .lost = !state.fp.loaded || state.fp.base != state.sp.base};
  return make_rule(architecture, base, offset, fp, state.fp == kFirstFp);
}

Flow::Kind flow_kind(Kind kind) {
  // clang-format off
  switch (kind) {
    case Kind::kPadding: return Flow::Kind::kPadding;
    case Kind::kCall:    return Flow::Kind::kCall;
    case Kind::kJump:    return Flow::Kind::kJump;
    case Kind::kBranch:  return Flow::Kind::kBranch;
    case Kind::kReturn:  return Flow::Kind::kReturn;
    case Kind::kTrap:    return Flow::Kind::kTrap;
    default:             return Flow::Kind::kNext;
  }
  // clang-format on
}

struct Model {
  using State = x86::State;

  std::optional<Flow> execute(uint64_t address, State& state) const {
    const unsigned word = decoder.architecture().word_size;
    const std::optional<Instruction> instruction = decoder.decode(address);
    if (!instruction) return std::nullopt;
    state.execute(*instruction, word);
    Flow flow{flow_kind(instruction->kind), instruction->size, instruction->target};
    if (flow.jumps() && instruction->slot) flow.target = decoder.code().read_integer(*instruction->slot, word);
    return flow;
  }
  void describe(const State& state, FrameLayout& layout) const {
    describe_frame(state, decoder.architecture(), layout);
  }
  [[nodiscard]] std::optional<FrameRule> rule_at_return(const State& state) const {
    return x86::rule_at_return(state, decoder.architecture());
  }

  Decoder& decoder;
};

}  // namespace

FrameLayout trace_from_entry(Decoder& decoder, uint64_t entry, CodePoint point, std::optional<uint64_t> function) {
  return EntryTrace(Model{decoder}, point, function).run(entry);
}

std::vector<FrameRule> trace_to_return(Decoder& decoder, CodePoint point) {
  return find_return_rules(Model{decoder}, point);
}

FrameRule plain_frame_rule(const Architecture& architecture, int64_t size) {
  const int64_t word = architecture.word_size;
  return {.base = architecture.stack_pointer,
          .offset = size + word,
          .saved = {{.reg = architecture.program_counter, .offset = -word}}};
}

FrameRule frame_pointer_rule(const Architecture& architecture) {
  const int64_t record_size = int64_t{architecture.word_size} * 2;
  return make_rule(architecture, architecture.frame_pointer, record_size, {.offset = -record_size}, false);
}

FrameRule stack_slot_rule(const Architecture& architecture, uint64_t offset) {
  return make_rule(architecture, architecture.stack_pointer, static_cast<int64_t>(offset + architecture.word_size),
                   {.lost = true}, offset == 0);
}

}  // namespace pausestack::unwind::x86
