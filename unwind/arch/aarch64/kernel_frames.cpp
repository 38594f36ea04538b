#include "unwind/arch/aarch64/kernel_frames.h"

#include <array>
#include <cstddef>

#include "unwind/arch/aarch64/decoder.h"

namespace pausestack::unwind::aarch64 {
namespace {

// x0 to x30, sp and pc, which is the order of their DWARF numbers.
using GeneralRegisters = std::array<uint64_t, kPc + 1>;

struct UserContext {
  uint64_t flags, link, stack, stack_flags, stack_size;
  std::array<uint64_t, 17> signal_mask;
  uint64_t fault_address;
  GeneralRegisters registers;
  uint64_t state, padding;
  uint32_t first_record;
};
static_assert(offsetof(UserContext, first_record) == 464);

}  // namespace

std::optional<FrameRule> signal_return_rule(const Memory& code, CodePoint point) {
  constexpr uint32_t kLoadNumber = 0xd2801168;  // mov x8, #SYS_rt_sigreturn
  constexpr int64_t kSignalInfoSize = 128;
  const uint64_t start = point.exact && word_at(code, point.pc) == kSystemCall ? point.pc - kInstructionSize : point.pc;
  if (word_at(code, start) != kLoadNumber || word_at(code, start + kInstructionSize) != kSystemCall)
    return std::nullopt;
  FrameRule rule{.base = kSp, .offset = kSignalInfoSize + offsetof(UserContext, registers), .is_signal_frame = true};
  for (unsigned reg = 0; reg <= kPc; ++reg) rule.saved.push_back({.reg = reg, .offset = 8 * int64_t{reg}});
  return rule;
}

std::optional<uint64_t> interrupted_sp(const CopiedMemory& copy, uint64_t sp) {
  constexpr uint32_t kVectorRecord = 0x46508001;  // FPSIMD_MAGIC, which every frame has first.
  constexpr uint64_t kReach = 256 << 10;
  const uint64_t first = (sp + 15) & ~uint64_t{15};
  const Bytes bytes = slice(copy.from(first), 0, kReach);
  for (size_t offset = 0; offset + sizeof(UserContext) <= bytes.size(); offset += 16) {
    if (load<uint32_t>(bytes, offset + offsetof(UserContext, first_record)) != kVectorRecord) continue;
    const UserContext context = load<UserContext>(bytes, offset).value_or(UserContext());
    const auto is_on_stack = [&](uint64_t address) { return address - context.stack < context.stack_size; };
    if (context.link == 0 && is_on_stack(sp) && is_on_stack(first + offset) && !is_on_stack(context.registers[kSp]))
      return context.registers[kSp];
  }
  return std::nullopt;
}

std::optional<SavedRegisters> read_registers(Bytes bytes) {
  const std::optional<GeneralRegisters> values = load<GeneralRegisters>(bytes);
  if (!values) return std::nullopt;
  SavedRegisters saved;
  for (unsigned reg = 0; reg <= kPc; ++reg) saved.general.set(reg, values->at(reg));
  return saved;
}

}  // namespace pausestack::unwind::aarch64
