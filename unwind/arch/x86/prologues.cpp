#include "unwind/arch/x86/prologues.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace pausestack::unwind::x86 {
namespace {

using Kind = Instruction::Kind;

constexpr int kEntryBudget = 40'000;  // Instructions.
constexpr int kReturnBudget = 2'000;
constexpr size_t kMaxReturnRules = 4;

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

std::optional<uint64_t> jump_target(Decoder& decoder, const Instruction& instruction) {
  if (!instruction.slot) return instruction.target;
  return decoder.code().read_integer(*instruction.slot, decoder.architecture().word_size);
}

bool falls_through(Kind kind) { return kind != Kind::kJump && kind != Kind::kReturn && kind != Kind::kTrap; }
bool jumps(Kind kind) { return kind == Kind::kJump || kind == Kind::kBranch; }

struct Path {
  uint64_t address;
  State state;
  bool after_call = false;  // Nothing but padding since a call, which may never return.
};

class EntryTrace {
 public:
  EntryTrace(Decoder& decoder, CodePoint point, std::optional<uint64_t> function)
      : decoder_(decoder), point_(point), function_(function) {}

  FrameLayout run(uint64_t entry) {
    paths_.push_back({entry, {}});
    for (int budget = kEntryBudget; !paths_.empty(); --budget) {
      if (budget == 0) return {.reached = layout_.reached, .may_leave = true};
      Path path = paths_.back();
      paths_.pop_back();
      if (is_news(path)) step(path);
    }
    // The cases of a switch share the frame of the jump that picks one.
    if (!at_point_ && entry == function_) at_point_ = at_switch_;
    if (at_point_) describe_frame(*at_point_, decoder_.architecture(), layout_);
    return layout_;
  }

 private:
  bool is_news(Path& path) {
    if (path.after_call && path.address == function_) return false;
    const auto [seen, is_first] = seen_.try_emplace(path.address, path.state);
    if (is_first) return true;
    // A function starts with no frame. Go jumps back there from code that follows its calls to panic.
    if (path.address == function_) return false;
    path.state.join(seen->second);
    // A loop that pops would otherwise never settle.
    if (seen->second.sp.base == Term::Base::kUnknown) path.state.sp = seen->second.sp;
    return std::exchange(seen->second, path.state) != path.state;
  }

  void step(Path path) {
    layout_.reached |= path.address == function_;
    if (point_.exact && path.address == point_.pc) arrive(path.state);
    const std::optional<Instruction> instruction = decoder_.decode(path.address);
    layout_.may_leave |= !instruction;
    if (!instruction) return;
    const Kind kind = instruction->kind;
    const uint64_t next = path.address + instruction->size;
    if (!point_.exact && kind == Kind::kCall && next == point_.pc) arrive(path.state);
    path.state.execute(*instruction, decoder_.architecture().word_size);
    if (jumps(kind)) {
      if (const auto target = jump_target(decoder_, *instruction)) {
        paths_.push_back({*target, path.state});
      } else {
        layout_.may_leave = true;  // Even if it is a switch, since a case may end in a tail call.
        if (!at_switch_ || path.state.sp.offset < at_switch_->sp.offset) at_switch_ = path.state;
      }
    }
    const bool after_call = kind == Kind::kCall || (kind == Kind::kPadding && path.after_call);
    if (falls_through(kind)) paths_.push_back({next, path.state, after_call});
  }

  void arrive(const State& state) {
    layout_.reached = true;
    at_point_ = state;
  }

  Decoder& decoder_;
  CodePoint point_;
  std::optional<uint64_t> function_;
  std::vector<Path> paths_;
  std::unordered_map<uint64_t, State> seen_;
  std::optional<State> at_point_, at_switch_;
  FrameLayout layout_;
};

}  // namespace

FrameLayout trace_from_entry(Decoder& decoder, uint64_t entry, CodePoint point, std::optional<uint64_t> function) {
  return EntryTrace(decoder, point, function).run(entry);
}

std::vector<FrameRule> trace_to_return(Decoder& decoder, CodePoint point) {
  std::vector<FrameRule> rules;
  std::deque<Path> paths = {{point.pc, {}}};
  std::unordered_set<uint64_t> seen;
  for (int budget = kReturnBudget; budget > 0 && !paths.empty() && rules.size() < kMaxReturnRules; --budget) {
    Path path = paths.front();
    paths.pop_front();
    const auto instruction = seen.insert(path.address).second ? decoder.decode(path.address) : std::nullopt;
    if (!instruction) continue;
    if (instruction->kind == Kind::kReturn) {
      std::optional<FrameRule> rule = rule_at_return(path.state, decoder.architecture());
      const auto is_same = [&](const FrameRule& other) {
        return other.base == rule->base && other.offset == rule->offset;
      };
      if (rule && std::ranges::none_of(rules, is_same)) rules.push_back(std::move(*rule));
    }
    path.state.execute(*instruction, decoder.architecture().word_size);
    const auto target = jumps(instruction->kind) ? jump_target(decoder, *instruction) : std::nullopt;
    if (target) paths.push_back({*target, path.state});
    if (falls_through(instruction->kind)) paths.push_back({path.address + instruction->size, path.state});
  }
  return rules;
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
