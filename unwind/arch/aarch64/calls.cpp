#include "unwind/arch/aarch64/calls.h"

#include <algorithm>

#include "unwind/arch/aarch64/decoder.h"

namespace pausestack::unwind::aarch64 {
namespace {

constexpr unsigned kNumberRegister = 8;

Step step_in(const Memory& code, uint64_t address) { return decode(word_at(code, address), address); }

std::optional<uint64_t> constant_into(unsigned reg, const Step& step) {
  const bool is_set = step.kind == Step::Kind::kCopy && step.to.kind == Operand::Kind::kRegister &&
                      step.to.reg == reg && step.from.kind == Operand::Kind::kConstant;
  return is_set ? std::optional(step.from.number) : std::nullopt;
}

// The offset in `code` of the last instruction before `offset` that writes `reg`, if it is near. An address that is
// used often is kept in a callee-saved register, and an epilogue in between does not count.
std::optional<size_t> find_writer(Bytes code, size_t offset, unsigned reg) {
  const bool is_kept = reg >= kFirstCalleeSaved && reg < kFp;
  const size_t most_steps = is_kept ? 512 : 24;
  for (size_t count = 0; count < most_steps && offset >= kInstructionSize; ++count) {
    offset -= kInstructionSize;
    const Step step = decode(load<uint32_t>(code, offset).value_or(0), 0);
    const bool ends_path = step.kind >= Step::Kind::kCall && !step.is_branch();
    if ((ends_path && !is_kept) || ((step.clobbers >> reg) & 1U) != 0) break;
    if (step.to.kind == Operand::Kind::kRegister && step.to.reg == reg && step.from.reg != kSp) return offset;
  }
  return std::nullopt;
}

// Stubs and veneers make an address from a page and an offset, and either go there or read their target from there.
bool follow_register(Bytes code, uint64_t address, unsigned reg, Transfer& transfer) {
  const auto step_at_offset = [&](size_t offset) {
    return decode(load<uint32_t>(code, offset).value_or(0), address + offset);
  };
  const std::optional<size_t> last = find_writer(code, transfer.start - address, reg);
  if (!last) return false;
  const Step step = step_at_offset(*last);
  if (step.from.kind != Operand::Kind::kMemory || step.from.index) return false;
  if (!step.from.reg) {
    transfer.target = load<uint64_t>(code, step.from.number - address);
    return transfer.target.has_value();
  }
  const std::optional<size_t> first = find_writer(code, *last, *step.from.reg);
  const std::optional<uint64_t> page = first ? constant_into(*step.from.reg, step_at_offset(*first)) : std::nullopt;
  if (!page) return false;
  transfer.start = address + *first;
  (step.kind == Step::Kind::kAddressOf ? transfer.target : transfer.slot) = *page + step.from.number;
  return true;
}

// It tests a flag, and has the instruction for processors that know it next: adrp, ldrb, cbz, cas or swp, ret.
std::optional<Step> atomic_helper_at(const Memory& code, uint64_t address) {
  if (word_at(code, address) == kLandingPad) address += kInstructionSize;
  const Step step = step_in(code, address + 3 * uint64_t{kInstructionSize});
  const bool is_helper = step.to.kind == Operand::Kind::kMemory && step.kind != Step::Kind::kCopy &&
                         step_in(code, address + 2 * uint64_t{kInstructionSize}).kind == Step::Kind::kBranchIfEqual &&
                         step_in(code, address + 4 * uint64_t{kInstructionSize}).kind == Step::Kind::kReturn;
  return is_helper ? std::optional(step) : std::nullopt;
}

}  // namespace

std::optional<Call> call_before(const Memory& code, uint64_t pc, const std::function<bool(uint64_t)>& is_code) {
  const Step step = step_in(code, pc - kInstructionSize);
  if (pc % kInstructionSize != 0 || step.kind != Step::Kind::kCall) return std::nullopt;
  if (step.from.kind != Operand::Kind::kConstant) return Call();
  return is_code(step.from.number) ? std::optional(Call{step.from.number}) : std::nullopt;
}

std::optional<Step> step_at(const Memory& code, uint64_t address) {
  if (!code.read_integer(address, kInstructionSize)) return std::nullopt;
  const Step step = step_in(code, address);
  const bool is_direct_call = step.kind == Step::Kind::kCall && step.from.kind == Operand::Kind::kConstant;
  return is_direct_call ? atomic_helper_at(code, step.from.number).value_or(step) : step;
}

void find_transfers(Bytes code, uint64_t address, const std::function<void(const Transfer&)>& take) {
  for (size_t offset = 0; const auto word = load<uint32_t>(code, offset); offset += kInstructionSize) {
    const bool is_direct = (*word & 0x7c000000U) == 0x14000000;
    if (!is_direct && (*word & 0xfec00000U) != 0xd6000000) continue;
    const Step step = decode(*word, address + offset);
    Transfer transfer{address + offset, address + offset + kInstructionSize, step.kind == Step::Kind::kCall};
    if (is_direct) transfer.target = step.from.number;
    if (is_direct || follow_register(code, address, step.from.reg.value_or(0), transfer)) take(transfer);
  }
}

std::vector<LinkerStub> linker_stubs(Bytes table, uint64_t address) {
  std::vector<LinkerStub> stubs;
  find_transfers(table, address, [&](const Transfer& jump) {
    const bool has_pad = load<uint32_t>(table, jump.start - address - kInstructionSize) == kLandingPad;
    const uint64_t start = jump.start - (has_pad ? kInstructionSize : 0);
    if (jump.slot) stubs.push_back({start, jump.end - start, *jump.slot});
  });
  return stubs;
}

std::vector<uint32_t> system_call_numbers(const Memory& code, uint64_t pc) {
  constexpr uint64_t kReach = 64;
  std::vector<uint32_t> numbers;
  for (uint64_t back = kInstructionSize; back <= kReach; back += kInstructionSize) {
    if (const std::optional<uint64_t> number = constant_into(kNumberRegister, step_in(code, pc - back)))
      numbers.push_back(static_cast<uint32_t>(*number));
  }
  return numbers;
}

bool is_generic_system_call(const Memory& code, uint64_t pc) {
  constexpr uint32_t kMoveSeventhArgument = 0xaa0703e6;  // mov x6, x7
  return word_at(code, pc - 2 * uint64_t{kInstructionSize}) == kMoveSeventhArgument;
}

bool is_context_start(const Memory& code, uint64_t pc) {
  constexpr uint32_t kMoveLink = 0xaa1303e0;  // mov x0, x19
  if (word_at(code, pc) == kLandingPad || word_at(code, pc) == kNop) pc += kInstructionSize;
  // Then cbnz x0, setcontext; b exit.
  return word_at(code, pc) == kMoveLink && step_in(code, pc + kInstructionSize).kind == Step::Kind::kBranchIfUnequal &&
         step_in(code, pc + 2 * uint64_t{kInstructionSize}).kind == Step::Kind::kJump;
}

// A thread's first code ends in the call that ends the thread. fork has the same call, but goes on to return.
bool follows_clone(const Memory& code, uint64_t pc) {
  constexpr uint64_t kExit = 93;
  constexpr uint64_t kClone = 220;
  constexpr uint64_t kClone3 = 435;
  constexpr uint64_t kReach = 64;
  bool follows_call = false;
  for (uint64_t back = 0; back <= kReach && !follows_call; back += kInstructionSize) {
    if (word_at(code, pc - back) != kSystemCall) continue;
    const std::vector<uint32_t> numbers = system_call_numbers(code, pc - back);
    follows_call = !numbers.empty() && (numbers.front() == kClone || numbers.front() == kClone3);
  }
  for (uint64_t ahead = 0; follows_call && ahead <= kReach; ahead += kInstructionSize) {
    if (constant_into(kNumberRegister, step_in(code, pc + ahead)) == kExit) return true;
  }
  return false;
}

}  // namespace pausestack::unwind::aarch64
