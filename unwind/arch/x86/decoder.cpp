#include "unwind/arch/x86/decoder.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace pausestack::unwind::x86 {
namespace {

using Kind = Instruction::Kind;

bool is_sp(unsigned reg) { return reg == X86_REG_RSP || reg == X86_REG_ESP; }
bool is_fp(unsigned reg) { return reg == X86_REG_RBP || reg == X86_REG_EBP || reg == X86_REG_BP || reg == X86_REG_BPL; }
bool is_sp(const cs_x86_op& operand) { return operand.type == X86_OP_REG && is_sp(operand.reg); }
bool is_fp(const cs_x86_op& operand) { return operand.type == X86_OP_REG && is_fp(operand.reg); }

// The base register of a plain [register + displacement] operand.
unsigned base_of(const cs_x86_op& operand) {
  const bool plain = operand.type == X86_OP_MEM && operand.mem.index == X86_REG_INVALID;
  return plain ? operand.mem.base : X86_REG_ENDING;
}

bool in_group(const cs_detail& detail, uint8_t group) {
  const std::span groups(detail.groups, detail.groups_count);
  return std::ranges::find(groups, group) != groups.end();
}

Instruction transfer(Kind kind, const cs_insn& decoded) {
  Instruction instruction{.kind = kind};
  const cs_x86_op& operand = decoded.detail->x86.operands[0];
  if (operand.type == X86_OP_IMM) {
    instruction.target = operand.imm;
  } else if (base_of(operand) == X86_REG_RIP) {
    instruction.slot = decoded.address + decoded.size + static_cast<uint64_t>(operand.mem.disp);
  }
  return instruction;
}

// An instruction with sp or fp as its first operand, or one that saves fp.
Instruction move(const cs_insn& decoded) {
  const cs_x86& x86 = decoded.detail->x86;
  if (x86.op_count == 0) return {};
  const cs_x86_op& to = x86.operands[0];
  const cs_x86_op& from = x86.operands[x86.op_count - 1];
  const bool is_mov = decoded.id == X86_INS_MOV;
  const bool is_lea = decoded.id == X86_INS_LEA;
  const auto with = [](Kind kind, int64_t amount) { return Instruction{.kind = kind, .amount = amount}; };
  if (is_mov && is_fp(from) && is_sp(base_of(to))) return with(Kind::kStoreFp, to.mem.disp);
  if ((to.access & CS_AC_WRITE) == 0 || decoded.id == X86_INS_TEST) return {};
  if (is_sp(to)) {
    const int64_t immediate = from.type == X86_OP_IMM ? static_cast<int32_t>(from.imm) : 0;
    if (from.type == X86_OP_IMM && decoded.id == X86_INS_ADD) return with(Kind::kAddSp, immediate);
    if (from.type == X86_OP_IMM && decoded.id == X86_INS_SUB) return with(Kind::kAddSp, -immediate);
    if (is_lea && is_sp(base_of(from))) return with(Kind::kAddSp, from.mem.disp);
    if (is_lea && is_fp(base_of(from))) return with(Kind::kSpFromFp, from.mem.disp);
    return with(is_mov && is_fp(from) ? Kind::kSpFromFp : Kind::kLoseSp, 0);
  }
  if (!is_fp(to)) return {};
  if ((is_lea || is_mov) && is_sp(base_of(from))) return with(is_lea ? Kind::kFpFromSp : Kind::kLoadFp, from.mem.disp);
  return with(is_mov && is_sp(from) ? Kind::kFpFromSp : Kind::kLoseFp, 0);
}

Instruction classify(const cs_insn& decoded) {
  const cs_x86_op& first = decoded.detail->x86.operands[0];
  switch (decoded.id) {
    case X86_INS_NOP:
      return {.kind = Kind::kPadding};
    case X86_INS_PUSH:
      return {.kind = is_fp(first) ? Kind::kPushFp : Kind::kPush};
    case X86_INS_POP:
      return {.kind = is_fp(first) ? Kind::kPopFp : is_sp(first) ? Kind::kLoseSp : Kind::kPop};
    case X86_INS_PUSHFD:
    case X86_INS_PUSHFQ:
      return {.kind = Kind::kPush};
    case X86_INS_POPFD:
    case X86_INS_POPFQ:
      return {.kind = Kind::kPop};
    case X86_INS_LEAVE:
      return {.kind = Kind::kLeave};
    case X86_INS_RET:
      return {.kind = Kind::kReturn};
    case X86_INS_INT3:
    case X86_INS_UD2:
    case X86_INS_HLT:
      return {.kind = Kind::kTrap};
    case X86_INS_CALL:
      return transfer(Kind::kCall, decoded);
    case X86_INS_JMP:
      return transfer(Kind::kJump, decoded);
    default:
      return in_group(*decoded.detail, CS_GRP_JUMP) ? transfer(Kind::kBranch, decoded) : move(decoded);
  }
}

}  // namespace

Decoder::Decoder(const Architecture& architecture, const Memory& code) : architecture_(architecture), code_(code) {}

Decoder::~Decoder() {
  if (decoded_ == nullptr) return;
  cs_free(decoded_, 1);
  cs_close(&handle_);
}

const cs_insn* Decoder::disassemble(uint64_t address) {
  if (decoded_ == nullptr) {
    if (cs_open(CS_ARCH_X86, architecture_.has_64_bit_words() ? CS_MODE_64 : CS_MODE_32, &handle_) != CS_ERR_OK) {
      throw std::runtime_error("this build of Capstone cannot decode x86");
    }
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    decoded_ = cs_malloc(handle_);
  }
  std::array<uint8_t, 16> bytes{};
  size_t size = code_.read(address, bytes);
  const uint8_t* next = bytes.data();
  return cs_disasm_iter(handle_, &next, &size, &address, decoded_) ? decoded_ : nullptr;
}

std::optional<Instruction> Decoder::decode(uint64_t address) {
  if (disassemble(address) == nullptr) return std::nullopt;
  Instruction instruction = classify(*decoded_);
  instruction.size = decoded_->size;
  // 32-bit code learns its own address by calling the next instruction.
  if (instruction.kind == Kind::kCall && instruction.target == address + instruction.size)
    instruction.kind = Kind::kPush;
  return instruction;
}

}  // namespace pausestack::unwind::x86
