#include "unwind/arch/x86/steps.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <array>
#include <span>

namespace pausestack::unwind::x86 {
namespace {

// Each register and its parts, by DWARF number.
constexpr std::array<std::array<x86_reg, 5>, 16> kRegisterParts = {{
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
}};
constexpr uint64_t kRaxBit = 1U << 0U;
constexpr uint64_t kSyscallClobbers = kRaxBit | 1U << 2U | 1U << 11U;  // And rcx and r11.

std::optional<unsigned> dwarf_number(unsigned reg) {
  if (reg == X86_REG_INVALID) return std::nullopt;
  for (unsigned number = 0; number < kRegisterParts.size(); ++number) {
    if (std::ranges::count(kRegisterParts.at(number), reg) > 0) return number;
  }
  return std::nullopt;
}

Operand operand_of(const cs_x86_op& source, uint64_t next_address) {
  Operand operand{.size = source.size};
  if (source.type == X86_OP_IMM) {
    operand.kind = Operand::Kind::kConstant;
    operand.number = static_cast<uint64_t>(source.imm);
  } else if (source.type == X86_OP_REG) {
    operand.reg = dwarf_number(source.reg);
    if (operand.reg) operand.kind = Operand::Kind::kRegister;
  } else if (source.type == X86_OP_MEM && source.mem.segment == X86_REG_INVALID) {
    operand.kind = Operand::Kind::kMemory;
    operand.reg = dwarf_number(source.mem.base);
    operand.index = dwarf_number(source.mem.index);
    operand.scale = static_cast<uint64_t>(source.mem.scale);
    operand.number = static_cast<uint64_t>(source.mem.disp) + (source.mem.base == X86_REG_RIP ? next_address : 0);
  }
  return operand;
}

Step::Kind step_kind(const cs_insn& decoded) {
  // clang-format off
  switch (decoded.id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:  return Step::Kind::kCopy;
    case X86_INS_CDQE:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVZX:   return Step::Kind::kConvert;
    case X86_INS_LEA:     return Step::Kind::kAddressOf;
    case X86_INS_ADD:     return Step::Kind::kAdd;
    case X86_INS_PUSH:    return Step::Kind::kPush;
    case X86_INS_POP:     return Step::Kind::kPop;
    case X86_INS_LEAVE:   return Step::Kind::kLeave;
    case X86_INS_CMPXCHG: return Step::Kind::kCompareAndSwap;
    case X86_INS_XCHG:    return Step::Kind::kSwap;
    case X86_INS_CALL:    return Step::Kind::kCall;
    case X86_INS_JMP:     return Step::Kind::kJump;
    case X86_INS_JE:      return Step::Kind::kBranchIfEqual;
    case X86_INS_JNE:     return Step::Kind::kBranchIfUnequal;
    case X86_INS_RET:     return Step::Kind::kReturn;
    case X86_INS_INT3:
    case X86_INS_UD2:
    case X86_INS_HLT:     return Step::Kind::kTrap;
    default:              break;
  }
  // clang-format on
  const std::span groups(decoded.detail->groups, decoded.detail->groups_count);
  return std::ranges::count(groups, CS_GRP_JUMP) > 0 ? Step::Kind::kBranch : Step::Kind::kCompute;
}

uint64_t clobbers_of(const cs_insn& decoded, const Step& step) {
  if (decoded.id == X86_INS_SYSCALL) return kSyscallClobbers;
  if (step.kind == Step::Kind::kCompareAndSwap) return kRaxBit;
  uint64_t clobbers = 0;
  if (step.kind != Step::Kind::kCompute && step.kind != Step::Kind::kSwap) return clobbers;
  for (const unsigned reg : std::span(decoded.detail->regs_write, decoded.detail->regs_write_count)) {
    if (const std::optional<unsigned> number = dwarf_number(reg)) clobbers |= uint64_t{1} << *number;
  }
  const bool writes_both = decoded.id == X86_INS_XCHG || decoded.id == X86_INS_XADD;
  if (writes_both && step.from.kind == Operand::Kind::kRegister) clobbers |= uint64_t{1} << step.from.reg.value_or(0);
  return clobbers;
}

// Capstone's own account of which operands are written is wrong for several instructions.
bool writes_first_operand(const cs_insn& decoded, Step::Kind kind) {
  constexpr std::array kReaders = {X86_INS_CMP, X86_INS_TEST, X86_INS_BT, X86_INS_NOP, X86_INS_DIV, X86_INS_IDIV};
  return kind != Step::Kind::kPush && kind < Step::Kind::kCall && std::ranges::count(kReaders, decoded.id) == 0;
}

}  // namespace

std::optional<Step> step_at(Decoder& decoder, uint64_t address) {
  const cs_insn* decoded = decoder.architecture().has_64_bit_words() ? decoder.disassemble(address) : nullptr;
  if (decoded == nullptr) return std::nullopt;
  const cs_x86& x86 = decoded->detail->x86;
  Step step{.kind = step_kind(*decoded), .size = decoded->size, .opcode = decoded->id};
  if (x86.op_count > 0) step.from = operand_of(x86.operands[x86.op_count - 1], address + step.size);
  if (x86.op_count > 0 && writes_first_operand(*decoded, step.kind))
    step.to = operand_of(x86.operands[0], address + step.size);
  if (step.kind == Step::Kind::kSwap && step.from.kind == Operand::Kind::kMemory) std::swap(step.to, step.from);
  if (decoded->id == X86_INS_SUB && step.from.kind == Operand::Kind::kConstant) {
    step.kind = Step::Kind::kAdd;
    step.from.number = -step.from.number;
  }
  if (decoded->id == X86_INS_CDQE) {
    step.to = {.kind = Operand::Kind::kRegister, .reg = 0, .size = 8};
    step.from = step.to;
  }
  step.clobbers = clobbers_of(*decoded, step);
  return step;
}

}  // namespace pausestack::unwind::x86
