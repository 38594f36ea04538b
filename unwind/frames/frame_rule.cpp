#include "unwind/frames/frame_rule.h"

#include <dwarf.h>

#include <algorithm>

namespace pausestack::unwind {

bool FrameRule::needs(unsigned reg) const {
  if (expression.empty()) return base == reg;
  return std::ranges::any_of(expression, [reg](const Operation& op) {
    return op.code == DW_OP_breg0 + reg || (op.code == DW_OP_bregx && op.first == reg);
  });
}

bool FrameRule::loads_below(unsigned reg) const {
  return expression.size() >= 2 && expression[0].code == DW_OP_breg0 + reg &&
         static_cast<int64_t>(expression[0].first) < 0 && expression[1].code == DW_OP_deref;
}

std::optional<int64_t> FrameRule::slot_of(unsigned reg) const {
  const auto found = std::ranges::find(saved, reg, &Saved::reg);
  const bool is_in_slot = found != saved.end() && found->expression.empty() && !found->lost && !found->holder;
  return is_in_slot ? std::optional(found->offset) : std::nullopt;
}

bool FrameRule::is_leaf() const {
  return std::ranges::any_of(saved, [](const Saved& entry) { return entry.holder.has_value(); });
}

std::optional<uint64_t> frame_address(const FrameRule& rule, const Architecture& architecture,
                                      const Registers& registers, const Memory& stack) {
  if (rule.expression.empty()) {
    const std::optional<uint64_t> base = registers.get(rule.base);
    if (!base) return std::nullopt;
    return architecture.truncate(*base + static_cast<uint64_t>(rule.offset));
  }
  const auto location = evaluate(rule.expression, {architecture, registers, stack, std::nullopt, std::nullopt});
  if (!location || location->kind == Location::Kind::kRegister) return std::nullopt;
  return location->number;
}

Registers apply(const FrameRule& rule, uint64_t frame_address, const Architecture& architecture,
                const Registers& registers, const Memory& stack) {
  Registers caller;
  for (unsigned reg = 0; reg < architecture.register_count(); ++reg) {
    if (architecture.preserves(reg)) caller.set(reg, registers.get(reg));
  }
  caller.set(architecture.stack_pointer, frame_address);
  const ExpressionContext context{architecture, registers, stack, frame_address, std::nullopt};
  for (const FrameRule::Saved& saved : rule.saved) {
    std::optional<Location> location;
    if (!saved.expression.empty()) {
      location = evaluate(saved.expression, context);
    } else if (saved.holder) {
      location = {Location::Kind::kRegister, *saved.holder};
    } else if (!saved.lost) {
      location = {Location::Kind::kMemory, architecture.truncate(frame_address + static_cast<uint64_t>(saved.offset))};
    }
    const std::optional<uint64_t> value = location ? read_word(*location, context) : std::nullopt;
    // In an epilogue the CFI still names the slots that have been popped. perf copies nothing below sp, but such a
    // register has its value back.
    const bool is_popped = !value && location && location->kind == Location::Kind::kMemory &&
                           location->number < registers.get(architecture.stack_pointer).value_or(0);
    if (!is_popped || !architecture.preserves(saved.reg)) caller.set(saved.reg, value);
  }
  return caller;
}

}  // namespace pausestack::unwind
