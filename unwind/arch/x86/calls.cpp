#include "unwind/arch/x86/calls.h"

namespace pausestack::unwind::x86 {

std::optional<Call> call_before(Decoder& decoder, uint64_t pc, const std::function<bool(uint64_t)>& is_code) {
  // Every call without a prefix has one of these lengths, and starts with e8 or ff.
  for (const unsigned length : {5U, 6U, 2U, 3U, 7U, 4U}) {
    const uint64_t opcode = decoder.code().read_integer(pc - length, 1).value_or(0);
    if (opcode != 0xff && (opcode != 0xe8 || length != 5)) continue;
    const std::optional<Instruction> call = decoder.decode(pc - length);
    if (!call || call->kind != Instruction::Kind::kCall || call->size != length) continue;
    if (!call->target || is_code(*call->target)) return Call{call->target};
  }
  return std::nullopt;
}

std::vector<LinkerStub> linker_stubs_amd64(Bytes table, uint64_t address) {
  constexpr uint64_t kStubSize = 16;
  constexpr std::string_view kJumpThroughSlot = "\xff\x25";  // jmp *distance(%rip)
  constexpr uint64_t kJumpSize = 6;
  std::vector<LinkerStub> stubs;
  for (uint64_t offset = 0; offset < table.size(); offset += kStubSize) {
    const Bytes stub = slice(table, offset, kStubSize);
    const size_t jump = as_text(stub).find(kJumpThroughSlot);
    if (jump == std::string_view::npos) continue;
    const std::optional<int32_t> distance = load<int32_t>(stub, jump + kJumpThroughSlot.size());
    if (!distance) continue;
    const uint64_t start = address + offset;
    stubs.push_back({start, kStubSize, start + jump + kJumpSize + static_cast<uint64_t>(*distance)});
  }
  return stubs;
}

std::vector<uint32_t> system_call_numbers(const Memory& code, uint64_t pc) {
  constexpr uint8_t kMoveToEax = 0xb8;
  constexpr size_t kReach = 48;
  const Buffer before = code.read_buffer(pc - kReach, kReach);
  std::vector<uint32_t> numbers;
  for (size_t at = before.size(); at-- > 0;) {
    if (before.bytes()[at] != kMoveToEax) continue;
    if (const std::optional<uint32_t> number = load<uint32_t>(before.bytes(), at + 1)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace pausestack::unwind::x86
