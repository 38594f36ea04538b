#include "unwind/walk/stack_walker.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace pausestack::unwind {
namespace {

constexpr int64_t kSearchBudget = 4'000'000;  // Stack slots looked at in one walk; a trial frame costs kFrameCost.
constexpr int64_t kFrameCost = 20;
constexpr int kMaxNestedSearches = 24;
constexpr int64_t kLargestSwitchingFrame = 1024;
constexpr uint64_t kLargestProvenFrame = 4096;

// The caller, or why there is none.
using Step = std::variant<RawFrame, WalkEnd>;

// What a search up the stack looks for.
enum class Sought {
  kFrameRecord,
  kReturnAddress,
  kSavedSp,  // A second copy of one that is kept below sp, as in OpenSSL's SHA-2. perf copies nothing from there.
};

class Walk {
 public:
  Walk(CodeIndex& code, LeafCallers& leaf_callers, const Memory& stack, const CallerFinder& ask_runtime)
      : code_(code),
        leaf_callers_(leaf_callers),
        stack_(stack),
        ask_runtime_(ask_runtime),
        architecture_(code.space().architecture()),
        instructions_(architecture_.instructions) {}

  RawStack run(const Registers& registers, bool is_exact) {
    const uint64_t pc = registers.get(architecture_.program_counter).value_or(0);
    WalkEnd end = follow({.point = {pc, is_exact}, .registers = registers});
    // The C frames between a callback and the call that led to it are not all to be had.
    while (before_callback_ && end != WalkEnd::kComplete && end != WalkEnd::kTooDeep) {
      frames_.push_back({.point = {0, true}, .guessed = true, .lacks_place = true});
      end = follow(std::exchange(before_callback_, std::nullopt).value());
    }
    return {std::move(frames_), end};
  }

 private:
  [[nodiscard]] uint64_t sp(const RawFrame& frame) const {
    return frame.registers.get(architecture_.stack_pointer).value_or(0);
  }

  // Appends `frame` and its callers. Inside a search every link must be one that the code could have made.
  WalkEnd follow(RawFrame frame) {
    while (frames_.size() < kMaxFrames) {
      Step step = find_caller(frame);
      frames_.push_back(frame);
      if (const auto* end = std::get_if<WalkEnd>(&step)) {
        if (architecture_.link_register && *end != WalkEnd::kComplete && code_.is_jumped_to_from_start(frame.point))
          return WalkEnd::kComplete;
        const bool may_search = *end == WalkEnd::kNoUnwindInfo || *end == WalkEnd::kUnknownRegister;
        if (std::exchange(has_runtime_given_up_, false) || !may_search) return *end;
        const FrameRule* leaf = lacks_link(frame) ? code_.leaf_rule(frame.point) : nullptr;
        return (leaf != nullptr ? leave_leaf(frame, *leaf) : search(frame)).value_or(*end);
      }
      auto& caller = std::get<RawFrame>(step);
      keep_frame_base(frame, caller);
      if (sp(caller) <= sp(frame) && closes_loop(caller)) return WalkEnd::kBadReturnAddress;
      if (searches_ > 0) {
        budget_ -= kFrameCost;
        if (budget_ < 0 || !can_have_called(caller, frame) || !has_own_frame_record(caller))
          return WalkEnd::kBadReturnAddress;
      }
      frame = caller;
    }
    return WalkEnd::kTooDeep;
  }

  // A signal frame may lead down as well as up, so a damaged one can lead back to a frame already seen.
  bool closes_loop(const RawFrame& caller) {
    budget_ -= static_cast<int64_t>(frames_.size());
    return budget_ < -kSearchBudget || std::ranges::any_of(frames_, [&](const RawFrame& seen) {
             return seen.point.pc == caller.point.pc && sp(seen) == sp(caller);
           });
  }

  Step find_caller(RawFrame& frame) {
    const Site& site = code_.site(frame.point);
    frame.point.exact |= site.is_trampoline;
    if (std::exchange(is_callbacks_entry_, false)) {
      const std::optional<RawFrame> caller = run_to_return(frame);
      return caller ? Step(*caller) : WalkEnd::kBadReturnAddress;
    }
    if (site.is_root) return leave_root(frame, site);
    if (site.may_start_thread && frame.registers.get(architecture_.result_register) == 0) return WalkEnd::kComplete;
    if (site.switches_stack && before_callback_) return std::exchange(before_callback_, std::nullopt).value();
    if (site.switches_stack) return cross_stacks(frame, site);
    if (site.is_callback && site.rule) return leave_callback(frame, *site.rule);
    if (!site.rule) return find_caller_without_cfi(frame);
    frame.is_signal_frame = site.rule->is_signal_frame;
    Step step = apply_rule(*site.rule, frame);
    if (auto* caller = std::get_if<RawFrame>(&step)) {
      if (site.interrupts) undo_interruption(*caller);
      return step;
    }
    if (lacks_fp(frame, *site.rule)) return infer_fp(frame, *site.rule);
    // Hand-written code can push without telling its CFI, as glibc's i386 memcpy does.
    const bool may_be_wrong = frame.point.exact && std::get<WalkEnd>(step) == WalkEnd::kBadReturnAddress;
    const std::optional<RawFrame> caller = may_be_wrong ? run_to_return(frame) : std::nullopt;
    return caller ? Step(*caller) : step;
  }

  // With a link register, Go's CFI calls the start of its signal handler a root too. Its return address lies where that
  // of every Go function does.
  Step leave_root(RawFrame& frame, const Site& site) {
    if (!architecture_.link_register || !site.rule || site.rule->offset == 0 || !site.region->module->is_go())
      return WalkEnd::kComplete;
    FrameRule rule = *site.rule;
    rule.is_root = false;
    rule.saved.push_back({.reg = architecture_.program_counter, .offset = -rule.offset});
    RawFrame trial = frame;
    Step step = apply_rule(rule, trial);
    const auto* caller = std::get_if<RawFrame>(&step);
    const Site* outer = caller != nullptr ? &code_.site(caller->point) : nullptr;
    if (outer == nullptr || !outer->rule || !outer->rule->is_signal_frame) return WalkEnd::kComplete;
    frame = trial;
    return step;
  }

  // Go's signal handler keeps the link register in a small frame of its own making.
  void undo_interruption(RawFrame& frame) {
    frame.point.exact = true;
    if (!architecture_.link_register) return;
    frame.registers.set(*architecture_.link_register, stack_.read_integer(sp(frame), architecture_.word_size));
    frame.registers.set(architecture_.stack_pointer, sp(frame) + architecture_.call_alignment);
  }

  // A compiler that finds a frame by a scratch register across a call knows that the callee leaves it alone. gcc does
  // so around __x86.get_pc_thunk.
  void keep_frame_base(const RawFrame& frame, RawFrame& caller) {
    if (!frame.point.exact || caller.point.exact) return;
    const std::optional<FrameRule>& rule = code_.site(caller.point).rule;
    if (rule && rule->expression.empty() && rule->base < architecture_.program_counter &&
        !architecture_.preserves(rule->base) && !caller.registers.get(rule->base)) {
      caller.registers.set(rule->base, frame.registers.get(rule->base));
    }
  }

  [[nodiscard]] bool lacks_fp(const RawFrame& frame, const FrameRule& rule) const {
    return rule.needs(architecture_.frame_pointer) && !frame.registers.get(architecture_.frame_pointer);
  }

  [[nodiscard]] bool lacks_link(const RawFrame& frame) const {
    return frame.point.exact && architecture_.link_register && !frame.registers.get(*architecture_.link_register);
  }

  // A frame record may lie anywhere in its frame, so only the caller's own frame tells where that starts.
  void find_sp_by_fp(RawFrame& frame) {
    const std::optional<FrameRule>& rule = code_.site(frame.point).rule;
    const bool is_from_sp = rule && rule->expression.empty() && rule->base == architecture_.stack_pointer;
    const std::optional<int64_t> slot = is_from_sp ? rule->slot_of(architecture_.frame_pointer) : std::nullopt;
    const std::optional<int64_t> height = slot ? rule->offset + *slot : code_.frame_pointer_height(frame.point);
    const std::optional<uint64_t> fp = frame.registers.get(architecture_.frame_pointer);
    if (fp && height) frame.registers.set(architecture_.stack_pointer, *fp - static_cast<uint64_t>(*height));
  }

  // Where every frame starts with its return address, one of a wrong size finds the right caller too, at a wrong place.
  bool has_own_frame_record(const RawFrame& frame) {
    if (!architecture_.link_register || frame.point.exact || !code_.site(frame.point).in_module()) return true;
    const std::optional<uint64_t> fp = frame.registers.get(architecture_.frame_pointer);
    const std::optional<int64_t> height = fp ? code_.frame_pointer_height(frame.point) : std::nullopt;
    return !height || code_.site(frame.point).region->module->is_go() ||
           fp == sp(frame) + static_cast<uint64_t>(*height);
  }

  Step apply_rule(const FrameRule& rule, RawFrame& frame) {
    frame.frame_address = frame_address(rule, architecture_, frame.registers, stack_);
    if (!frame.frame_address) return WalkEnd::kUnknownRegister;
    RawFrame caller{.registers = apply(rule, *frame.frame_address, architecture_, frame.registers, stack_)};
    const std::optional<uint64_t> pc = caller.registers.get(architecture_.program_counter);
    if (!pc && rule.is_leaf()) return WalkEnd::kUnknownRegister;
    if (!pc || !caller.registers.get(architecture_.stack_pointer)) return WalkEnd::kStackCut;
    caller.point = {code_.space().without_signature(*pc), rule.is_signal_frame};
    caller.registers.set(architecture_.program_counter, caller.point.pc);
    if (rule.is_signal_frame) return caller;
    if (rule.has_open_size) find_sp_by_fp(caller);
    // Only a leaf, or vfork and longjmp caught in the act, have a caller that is not further up the stack.
    const bool moves_up =
        sp(caller) > sp(frame) || frame.point.exact || rule.is_leaf() || code_.site(frame.point).switches_stack;
    return moves_up && is_return_address(caller.point.pc) ? Step(caller) : WalkEnd::kBadReturnAddress;
  }

  // Language runtimes push return addresses that no call left.
  bool is_return_address(uint64_t pc) {
    const Site& site = code_.site({pc, false});
    if (!site.in_module()) return site.region != nullptr;
    return site.call || site.is_trampoline || site.region->module->is_go();
  }

  bool can_have_called(const RawFrame& caller, const RawFrame& callee) {
    if (caller.point.exact || callee.is_signal_frame) return true;
    const std::optional<Call> call = code_.site(caller.point).call;
    return !call || code_.may_lead_to(*call, callee.point);
  }

  // Whether the code from the call's target to the frame's pc builds a frame that ends just where the caller's starts.
  // That makes a find certain where the function's own start is unknown, as in a cold part or a stripped binary.
  bool is_proven(const RawFrame& caller, const RawFrame& frame) {
    const std::optional<Call> call = code_.site(caller.point).call;
    const FrameLayout* layout = call ? code_.layout_after(*call, frame.point) : nullptr;
    const auto fits = [&](const std::optional<FrameRule>& rule) {
      return rule && frame_address(*rule, architecture_, frame.registers, stack_) == sp(caller);
    };
    return layout != nullptr && (fits(layout->from_sp) || fits(layout->from_fp));
  }

  // Compiled code gets to generated code only through a pointer.
  bool stays_in_modules(const RawFrame& caller) {
    const std::optional<Call> call = code_.site(caller.point).call;
    const FrameLayout* layout = call && call->target ? code_.layout_after(*call, {*call->target, true}) : nullptr;
    return layout != nullptr && !layout->may_leave;
  }

  // The caller by a rule that no CFI vouches for, if it holds up.
  std::optional<RawFrame> try_rule(const FrameRule& rule, RawFrame& frame) {
    const Step step = apply_rule(rule, frame);
    const auto* caller = std::get_if<RawFrame>(&step);
    const uint64_t least_sp = rule.is_leaf() ? sp(frame) : sp(frame) + 1;
    if (caller != nullptr && sp(*caller) >= least_sp && can_have_called(*caller, frame)) return *caller;
    frame.frame_address.reset();
    return std::nullopt;
  }

  // In a frame of fixed size the prologue gives the distance from sp to fp.
  Step infer_fp(RawFrame& frame, const FrameRule& rule) {
    if (const std::optional<int64_t> height = code_.frame_pointer_height(frame.point)) {
      RawFrame trial = frame;
      trial.registers.set(architecture_.frame_pointer, sp(frame) + static_cast<uint64_t>(*height));
      if (const std::optional<RawFrame> caller = try_rule(rule, trial)) {
        frame = trial;
        return *caller;
      }
    }
    return WalkEnd::kUnknownRegister;
  }

  Step cross_stacks(RawFrame& frame, const Site& site) {
    const Step by_cfi = site.rule ? apply_rule(*site.rule, frame) : WalkEnd::kStackSwitch;
    if (is_direct_caller(by_cfi, frame)) return by_cfi;
    Step step = apply_rule(instructions_.frame_pointer_rule(), frame);
    if (is_direct_caller(step, frame)) return step;
    if (architecture_.link_register) return WalkEnd::kStackSwitch;
    // A routine with no frame of its own leaves the frame pointer at its caller's. The return address lies below that,
    // as far as the caller's frame is long.
    const int64_t word = architecture_.word_size;
    for (int64_t size = 2 * word; size <= kLargestSwitchingFrame; size += word) {
      FrameRule rule = instructions_.stack_slot_rule(0);
      rule.base = architecture_.frame_pointer;
      rule.offset = 2 * word - size;
      RawFrame trial = frame;
      const Step below = apply_rule(rule, trial);
      if (!is_direct_caller(below, frame)) continue;
      const std::optional<FrameRule>& outer = code_.site(std::get<RawFrame>(below).point).rule;
      if (outer && outer->offset == size) return below;
    }
    auto* caller = std::get_if<RawFrame>(&step);
    if (caller == nullptr) return WalkEnd::kStackSwitch;
    caller->guessed = true;
    return step;
  }

  // When C calls back into Go, the goroutine's stack goes on from its call into C, as if there were nothing between.
  // The C frames are on the system stack, to which the frame pointer leads. Their own link back is of no use, as the
  // goroutine's stack may have been moved since.
  Step leave_callback(RawFrame& frame, const FrameRule& rule) {
    RawFrame on_system_stack = frame;
    // With a link register, a Go frame's record lies just below it, and says nothing of its size.
    const bool has_link = architecture_.link_register.has_value();
    const std::optional<uint64_t> fp = frame.registers.get(architecture_.frame_pointer);
    if (has_link && (frame.point.exact || !fp)) return WalkEnd::kBadReturnAddress;
    if (has_link) on_system_stack.registers.set(architecture_.stack_pointer, fp.value_or(0) + architecture_.word_size);
    const Step in_c = apply_rule(has_link ? rule : instructions_.frame_pointer_rule(), on_system_stack);
    Step in_go = apply_rule(rule, frame);
    auto* mark = std::get_if<RawFrame>(&in_go);
    const auto* caller = std::get_if<RawFrame>(&in_c);
    const bool has_not_switched = mark != nullptr && caller != nullptr && mark->point.pc == caller->point.pc;
    is_callbacks_entry_ = has_link && has_not_switched;
    if (mark == nullptr || has_not_switched) return in_go;
    // The runtime has left an address there that no call returns to. On a thread that C has started, it is a root.
    mark->point.exact = true;
    const Step before = find_caller(*mark);
    if (const auto* found = std::get_if<RawFrame>(&before)) before_callback_ = *found;
    is_callbacks_entry_ = has_link && caller != nullptr;
    return caller != nullptr ? in_c : WalkEnd::kStackSwitch;
  }

  bool is_direct_caller(const Step& step, const RawFrame& frame) {
    const auto* caller = std::get_if<RawFrame>(&step);
    const std::optional<Call> call = caller != nullptr ? code_.site(caller->point).call : std::nullopt;
    const FrameLayout* layout = call ? code_.layout_after(*call, frame.point) : nullptr;
    return layout != nullptr && layout->reached;
  }

  // A runtime reads the target's memory, so its answer is checked as any other is.
  Step check_runtimes_caller(RawFrame& frame, const RuntimeCaller& known) {
    frame.is_runtimes = true;
    has_runtime_given_up_ = known.end.has_value();
    if (known.end) return *known.end;
    const uint64_t pc = code_.space().without_signature(known.registers.get(architecture_.program_counter).value_or(0));
    RawFrame caller{.point = {pc, false}, .guessed = known.guessed, .registers = known.registers};
    caller.registers.set(architecture_.program_counter, pc);
    if (known.has_open_size && architecture_.link_register) find_sp_by_fp(caller);
    if (sp(caller) < sp(frame) || (!known.is_own && !is_return_address(pc))) return WalkEnd::kBadReturnAddress;
    frame.frame_address = sp(caller);
    return caller;
  }

  Step find_caller_without_cfi(RawFrame& frame) {
    if (const std::optional<RuntimeCaller> known = ask_runtime_ ? ask_runtime_(frame) : std::nullopt)
      return check_runtimes_caller(frame, *known);
    const bool in_module = code_.site(frame.point).in_module();
    const bool is_generated = code_.site(frame.point).in_generated_code();
    const bool exact = frame.point.exact;
    if (exact && (code_.space().find(frame.point.pc) == nullptr || code_.is_linker_stub(frame.point))) {
      return leave_stub(frame);
    }
    const FrameLayout& layout = code_.layout(frame.point);
    for (const std::optional<FrameRule>* rule : {&layout.from_fp, &layout.from_sp}) {
      if (const auto caller = *rule ? try_rule(**rule, frame) : std::nullopt) return *caller;
    }
    if (const auto caller = exact || in_module ? run_to_return(frame) : std::nullopt) return *caller;
    if (const auto caller = exact ? return_by_link(frame) : std::nullopt) return *caller;
    if (auto caller = try_rule(instructions_.frame_pointer_rule(), frame)) {
      const bool keeps_fp = is_generated || (in_module && code_.site(frame.point).region->module->is_go());
      caller->guessed = !keeps_fp && !is_proven(*caller, frame);
      return caller->guessed ? find_proven_caller(frame, sp(*caller)).value_or(*caller) : *caller;
    }
    if (const auto caller = in_module ? find_proven_caller(frame, UINT64_MAX) : std::nullopt) return *caller;
    // Code that LLVM generates, as for PostgreSQL, keeps no frame pointer. Only a caller in a file can be checked.
    const std::optional<RawFrame> caller = is_generated && !exact ? run_to_return(frame) : std::nullopt;
    return caller && code_.site(caller->point).call ? Step(*caller) : WalkEnd::kNoUnwindInfo;
  }

  // A stub, like a jump to nowhere, has changed nothing but to push a word or two for the lazy binder.
  Step leave_stub(RawFrame& frame) {
    for (const FrameRule& rule : instructions_.stub_rules(code_.code(), frame.point.pc)) {
      const Step step = apply_rule(rule, frame);
      if (std::holds_alternative<RawFrame>(step)) return step;
    }
    return WalkEnd::kNoUnwindInfo;
  }

  // The link register is the return address if the call before it leads here without having saved it.
  std::optional<RawFrame> return_by_link(RawFrame& frame) {
    if (!architecture_.link_register || lacks_link(frame)) return std::nullopt;
    const uint64_t link = frame.registers.get(*architecture_.link_register).value_or(0);
    const std::optional<Call> call = code_.site({code_.space().without_signature(link), false}).call;
    const FrameLayout* layout = call ? code_.layout_after(*call, frame.point) : nullptr;
    const bool is_leaf = layout != nullptr && layout->from_sp && layout->from_sp->is_leaf();
    return is_leaf ? try_rule(*layout->from_sp, frame) : std::nullopt;
  }

  // A return address below `end` that is certain. It beats a frame pointer, which may be that of a function further
  // out, and what a search finds first.
  std::optional<RawFrame> find_proven_caller(RawFrame& frame, uint64_t end) {
    const uint64_t size = std::min(end - sp(frame), kLargestProvenFrame);
    for (uint64_t offset = 0; offset < size && --budget_ > 0; offset += architecture_.word_size) {
      const uint64_t value = stack_.read_integer(sp(frame) + offset, architecture_.word_size).value_or(0);
      RawFrame trial = frame;
      const std::optional<RawFrame> caller = try_slot(offset, value, trial);
      if (!caller || !is_proven(*caller, frame)) continue;
      frame = trial;
      return caller;
    }
    return std::nullopt;
  }

  // A path that runs on past a call that never returns leads into the next function and gives a false rule.
  std::optional<RawFrame> run_to_return(RawFrame& frame) {
    std::optional<RawFrame> found;
    for (const FrameRule& rule : code_.return_rules(frame.point)) {
      RawFrame trial = frame;
      const std::optional<RawFrame> caller = try_rule(rule, trial);
      if (!caller || (!frame.point.exact && sp(*caller) % architecture_.call_alignment != 0)) continue;
      if (found && sp(*found) != sp(*caller)) return std::nullopt;
      found = caller;
    }
    return found;
  }

  // Tries each call that leads to the leaf as its caller. If none fits, that is unknown, but its own callers need not
  // be.
  std::optional<WalkEnd> leave_leaf(const RawFrame& leaf, const FrameRule& rule) {
    if (searches_ > 0 || !code_.site(leaf.point).in_module()) return std::nullopt;
    std::vector<RawFrame> inner = std::exchange(frames_, {});
    std::vector<RawStack> trials;
    ++searches_;
    for (const uint64_t return_address : leaf_callers_.return_addresses(leaf.point)) {
      RawFrame trial = leaf;
      trial.registers.set(architecture_.link_register.value_or(0), return_address);
      const Step step = apply_rule(rule, trial);
      if (!std::holds_alternative<RawFrame>(step) || budget_ < 0) continue;
      const WalkEnd end = follow(std::get<RawFrame>(step));
      trials.push_back({std::exchange(frames_, {}), end});
    }
    --searches_;
    frames_ = std::move(inner);
    if (const std::optional<RawStack> chosen = leaf_callers_.choose(leaf, std::move(trials))) {
      frames_.insert(frames_.end(), chosen->frames.begin(), chosen->frames.end());
      return chosen->end;
    }
    RawFrame unknown{.point = {0, true}, .guessed = true, .lacks_place = true};
    unknown.registers.set(architecture_.stack_pointer, frame_address(rule, architecture_, leaf.registers, stack_));
    frames_.push_back(unknown);
    const std::optional<WalkEnd> end = search(unknown);
    if (!end) frames_.pop_back();
    return end;
  }

  std::optional<Sought> what_to_seek(const RawFrame& frame, const Site& site) {
    if (site.rule && site.rule->loads_below(architecture_.stack_pointer)) return Sought::kSavedSp;
    if (!site.rule && site.in_module()) return Sought::kReturnAddress;
    if (!lacks_fp(frame, site.rule.value_or(instructions_.frame_pointer_rule()))) return std::nullopt;
    // A frame of fixed size that led to no caller was a wrong guess itself.
    if (searches_ > 0 && site.rule && code_.frame_pointer_height(frame.point)) return std::nullopt;
    return Sought::kFrameRecord;
  }

  // Tries each slot above sp as what is sought. Most code addresses there are left over from earlier calls, so a
  // candidate counts only if sound links lead from it to the thread's root.
  std::optional<WalkEnd> search(const RawFrame& frame) {
    if (searches_ == kMaxNestedSearches) return std::nullopt;
    const Site site = code_.site(frame.point);
    const std::optional<Sought> sought = what_to_seek(frame, site);
    if (!sought) return std::nullopt;
    FrameRule rule = site.rule.value_or(instructions_.frame_pointer_rule());
    const uint64_t word = architecture_.word_size;
    const size_t depth = frames_.size();
    const uint64_t least = sought == Sought::kSavedSp ? 0 : code_.layout(frame.point).least_size;
    std::optional<WalkEnd> end;
    ++searches_;
    for (uint64_t offset = least > 2 * word ? least - 2 * word : 0; !end && --budget_ > 0; offset += word) {
      const std::optional<uint64_t> value = stack_.read_integer(sp(frame) + offset, architecture_.word_size);
      if (!value) break;
      RawFrame trial = frame;
      if (sought == Sought::kFrameRecord) trial.registers.set(architecture_.frame_pointer, sp(frame) + offset);
      if (sought == Sought::kSavedSp) rule.expression.front().first = offset;
      std::optional<RawFrame> caller =
          sought == Sought::kReturnAddress ? try_slot(offset, *value, trial) : try_rule(rule, trial);
      if (!caller || (site.in_generated_code() && stays_in_modules(*caller))) continue;
      caller->guessed = !is_proven(*caller, frame);
      end = follow(*caller);
      if (end == WalkEnd::kComplete || end == WalkEnd::kTooDeep) break;
      end.reset();
      frames_.resize(depth);
    }
    --searches_;
    return end;
  }

  std::optional<RawFrame> try_slot(uint64_t offset, uint64_t value, RawFrame& frame) {
    const Site& site = code_.site({code_.space().without_signature(value), false});
    if (!site.call && !site.is_trampoline) return std::nullopt;
    const FrameRule rule = instructions_.stack_slot_rule(offset);
    const FrameLayout* layout = site.call ? code_.layout_after(*site.call, frame.point) : nullptr;
    if (layout == nullptr || !layout->from_sp) return try_rule(rule, frame);
    const std::optional<int64_t> slot = layout->from_sp->slot_of(architecture_.program_counter);
    const bool is_there = slot && layout->from_sp->offset + *slot == static_cast<int64_t>(offset);
    return is_there ? try_rule(*layout->from_sp, frame) : std::nullopt;
  }

  CodeIndex& code_;
  LeafCallers& leaf_callers_;
  const Memory& stack_;
  const CallerFinder& ask_runtime_;
  const Architecture& architecture_;
  const InstructionSet& instructions_;
  std::vector<RawFrame> frames_;
  std::optional<RawFrame> before_callback_;  // The Go frame that called the C code which the walk is in.
  int64_t budget_ = kSearchBudget;
  int searches_ = 0;
  // The next frame is that of the routine by which C enters Go. With a link register its CFI is wrong.
  bool is_callbacks_entry_ = false;
  bool has_runtime_given_up_ = false;  // At the last frame.
};

}  // namespace

RawStack StackWalker::walk(const Registers& registers, const Memory& stack, bool is_exact,
                           const CallerFinder& ask_runtime) {
  return Walk(code_, leaf_callers_, stack, ask_runtime).run(registers, is_exact);
}

}  // namespace pausestack::unwind
