#include "unwind/arch/aarch64/decoder.h"

#include <array>

namespace pausestack::unwind::aarch64 {
namespace {

using Kind = Step::Kind;

constexpr unsigned kZeroOrSp = 31;

// The bits of one instruction. The names of fields and classes are those of Arm's manual.
struct Word {
  uint32_t bits;
  uint64_t address;

  [[nodiscard]] bool is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  [[nodiscard]] unsigned field(unsigned lowest, unsigned width) const { return (bits >> lowest) & ((1U << width) - 1); }
  [[nodiscard]] bool flag(unsigned bit) const { return field(bit, 1) != 0; }
  [[nodiscard]] uint64_t signed_field(unsigned lowest, unsigned width) const {
    const uint64_t sign = uint64_t{1} << (width - 1);
    return (field(lowest, width) ^ sign) - sign;
  }
  [[nodiscard]] unsigned rd() const { return field(0, 5); }
  [[nodiscard]] unsigned rn() const { return field(5, 5); }
  [[nodiscard]] unsigned rm() const { return field(16, 5); }
  [[nodiscard]] unsigned operand_size() const { return flag(31) ? 8 : 4; }
  [[nodiscard]] uint64_t relative(unsigned lowest, unsigned width) const {
    return address + kInstructionSize * signed_field(lowest, width);
  }
};

Operand constant(uint64_t number) { return {.kind = Operand::Kind::kConstant, .number = number, .size = 8}; }
Operand register_or_sp(unsigned reg, unsigned size) {
  return {.kind = Operand::Kind::kRegister, .reg = reg, .size = size};
}
Operand source(unsigned reg, unsigned size) { return reg == kZeroOrSp ? constant(0) : register_or_sp(reg, size); }
Operand destination(unsigned reg, unsigned size) { return reg == kZeroOrSp ? Operand() : register_or_sp(reg, size); }
uint64_t bit_of(unsigned reg) { return reg == kZeroOrSp ? 0 : uint64_t{1} << reg; }

Operand place(std::optional<unsigned> base, uint64_t offset, unsigned size) {
  return {.kind = Operand::Kind::kMemory, .reg = base, .number = offset, .size = size};
}

Step changes(unsigned reg) { return {.clobbers = bit_of(reg)}; }

// An instruction that sets the flags has the zero register where the others have sp.
Operand result_of(Word word, bool sets_flags) {
  return (sets_flags ? destination : register_or_sp)(word.rd(), word.operand_size());
}

Step move_wide(Word word) {
  enum { kNot = 0, kZero = 2 };
  const uint64_t value = uint64_t{word.field(5, 16)} << (16 * word.field(21, 2));
  const unsigned operation = word.field(29, 2);
  if (operation != kNot && operation != kZero) return changes(word.rd());
  const uint64_t whole = operation == kNot ? ~value : value;
  return {.kind = Kind::kCopy,
          .to = destination(word.rd(), word.operand_size()),
          .from = constant(word.flag(31) ? whole : static_cast<uint32_t>(whole))};
}

Step with_immediate(Word word) {
  enum { kAddOrSubtract = 2, kWithTags, kLogical, kMoveWide, kBitfield };
  const unsigned group = word.field(23, 3);
  if (group < kAddOrSubtract) {
    const uint64_t distance = word.signed_field(5, 19) * 4 + word.field(29, 2);
    const uint64_t address = word.flag(31) ? ((word.address >> 12U) + distance) << 12U : word.address + distance;
    return {.kind = Kind::kCopy, .to = destination(word.rd(), 8), .from = constant(address)};
  }
  if (group == kAddOrSubtract) {
    const uint64_t amount = uint64_t{word.field(10, 12)} << (word.flag(22) ? 12U : 0U);
    return {.kind = Kind::kAddressOf,
            .to = result_of(word, word.flag(29)),
            .from = place(word.rn(), word.flag(30) ? -amount : amount, 0)};
  }
  if (group == kMoveWide) return move_wide(word);
  if (group > kBitfield) return changes(word.rd());
  return {.kind = Kind::kConvert,
          .opcode = word.bits >> 10U,
          .to = result_of(word, group == kBitfield || word.field(29, 2) == 3),
          .from = source(word.rn(), word.operand_size())};
}

Step with_registers(Word word) {
  const unsigned size = word.operand_size();
  if (word.is(0x7fe0ffe0, 0x2a0003e0))  // mov
    return {.kind = Kind::kCopy, .to = destination(word.rd(), size), .from = source(word.rm(), size)};
  const bool is_shifted_sum = word.is(0x1fe00000, 0x0b000000);
  const bool is_extended_sum = word.is(0x1fe00000, 0x0b200000);
  if (is_shifted_sum || is_extended_sum) {
    const uint64_t scale = uint64_t{1} << word.field(10, is_shifted_sum ? 6 : 3);
    Operand sum = place(is_extended_sum ? word.rn() : source(word.rn(), size).reg, 0, 0);
    sum.index = source(word.rm(), size).reg;
    sum.scale = word.flag(30) ? -scale : scale;
    return {.kind = Kind::kAddressOf, .to = result_of(word, is_shifted_sum || word.flag(29)), .from = sum};
  }
  const bool is_comparison = word.is(0x1fe00000, 0x1a400000);
  const bool is_authentication = word.is(0xffff0000, 0xdac10000);
  return is_comparison || is_authentication ? Step() : changes(word.rd());
}

Step with_vectors(Word word) {
  constexpr unsigned kTowardsGeneral = 0b0111'0011;  // By the opcode of a conversion.
  const bool is_conversion = word.is(0x5f20fc00, 0x1e200000) && ((kTowardsGeneral >> word.field(16, 3)) & 1U) != 0;
  const bool is_move = word.is(0xbfe0ec00, 0x0e002c00);
  return is_conversion || is_move ? changes(word.rd()) : Step();
}

Step with_scalable_vectors(Word word) {
  if (word.is(0xffa0f000, 0x04205000)) return {.clobbers = uint64_t{1} << word.rd()};  // addvl and addpl, of sp too
  const bool counts_elements = word.is(0xff20e000, 0x0420e000) || word.is(0xffe0f000, 0x04a05000);
  return counts_elements ? changes(word.rd()) : Step();
}

Step transfer(Word word) {
  const auto to = [](Kind kind, uint64_t target) { return Step{.kind = kind, .from = constant(target)}; };
  if (word.is(0x7c000000, 0x14000000)) return to(word.flag(31) ? Kind::kCall : Kind::kJump, word.relative(0, 26));
  if (word.is(0xff00000e, 0x54000000))  // b.eq, b.ne
    return to(word.flag(0) ? Kind::kBranchIfUnequal : Kind::kBranchIfEqual, word.relative(5, 19));
  if (word.is(0xff000000, 0x54000000)) return to(Kind::kBranch, word.relative(5, 19));
  if (word.is(0x7e000000, 0x34000000))  // cbz, cbnz
    return to(word.flag(24) ? Kind::kBranchIfUnequal : Kind::kBranchIfEqual, word.relative(5, 19));
  if (word.is(0x7e000000, 0x36000000)) return to(Kind::kBranch, word.relative(5, 14));  // tbz, tbnz
  if (word.is(0xfe800000, 0xd6000000) && word.field(21, 2) < 3) {
    const Kind kind = std::array{Kind::kJump, Kind::kCall, Kind::kReturn}.at(word.field(21, 2));
    // retaa and retab name no register.
    return {.kind = kind, .from = register_or_sp(word.rn() == kZeroOrSp ? kLr : word.rn(), 8)};
  }
  if (word.bits == kSystemCall) return changes(0);
  if (word.is(0xffe00000, 0xd5200000)) return changes(word.rd());  // mrs
  return word.is(0xffc00000, 0xd5000000) ? Step() : Step{.kind = Kind::kTrap};
}

// `reg` is of the vector file if bit 26 says so.
Operand moved_register(Word word, unsigned reg, unsigned size, bool is_load) {
  return word.flag(26) ? Operand() : (is_load ? destination : source)(reg, size);
}

Step access(Word word, const Operand& memory, bool is_load) {
  const Operand reg = moved_register(word, word.rd(), memory.size, is_load);
  return {.kind = Kind::kCopy, .to = is_load ? reg : memory, .from = is_load ? memory : reg};
}

// Mode 1 changes the base after the access, and mode 3 before.
Step indexed_access(Word word, unsigned mode, uint64_t offset, unsigned size, bool is_load) {
  Step step = access(word, place(word.rn(), mode == 1 ? 0 : offset, size), is_load);
  if (mode % 2 == 1) step.base_change = offset;
  return step;
}

Step pair(Word word) {
  const unsigned size = word.flag(26) ? 4U << word.field(30, 2) : word.operand_size();
  Step step = indexed_access(word, word.field(23, 2), word.signed_field(15, 7) * size, size, word.flag(22));
  step.partner = moved_register(word, word.field(10, 5), size, word.flag(22));
  return step;
}

// An exclusive store ends a loop that does what one atomic instruction would. A lock is given back by storing zero.
Step exclusive(Word word) {
  const Operand memory = place(word.rn(), 0, 1U << word.field(30, 2));
  const bool is_ordered = word.flag(23);
  if (is_ordered && word.flag(21)) return {.kind = Kind::kCompareAndSwap, .to = memory, .clobbers = bit_of(word.rm())};
  if (word.flag(21)) return {.clobbers = bit_of(word.rd()) | bit_of(word.field(10, 5)) | 3 * bit_of(word.rm())};
  if (is_ordered || word.flag(22)) return access(word, memory, word.flag(22));
  return {.kind = word.rd() == kZeroOrSp ? Kind::kSwap : Kind::kCompareAndSwap,
          .to = memory,
          .clobbers = bit_of(word.rm())};
}

Step atomic(Word word, unsigned size) {
  enum { kSwap = 8, kLoadAcquire = 12 };
  const Operand memory = place(word.rn(), 0, size);
  if (word.field(12, 4) == kLoadAcquire) return access(word, memory, true);
  return {
      .kind = word.field(12, 4) == kSwap ? Kind::kSwap : Kind::kCompute, .to = memory, .clobbers = bit_of(word.rd())};
}

Step single(Word word) {
  const bool is_vector = word.flag(26);
  const unsigned size = is_vector && word.flag(23) ? 16 : 1U << word.field(30, 2);
  const unsigned mode = word.field(10, 2);
  const bool is_special = !word.flag(24) && word.flag(21) && mode != 2;
  if (is_special) return mode == 0 ? atomic(word, size) : changes(word.rd());
  if (!is_vector && size == 8 && word.flag(23)) return {};  // prfm
  const bool is_load = word.flag(22) || (!is_vector && word.flag(23));
  if (word.flag(24)) return access(word, place(word.rn(), uint64_t{word.field(10, 12)} * size, size), is_load);
  if (!word.flag(21)) return indexed_access(word, mode, word.signed_field(12, 9), size, is_load);
  Operand memory = place(word.rn(), 0, size);
  memory.index = source(word.rm(), 8).reg;
  memory.scale = word.flag(12) ? size : 1;
  return access(word, memory, is_load);
}

Step load_or_store(Word word) {
  if (word.is(0x3a000000, 0x38000000)) return single(word);
  if (word.is(0x3a000000, 0x28000000)) return pair(word);
  if (word.is(0x3f000000, 0x08000000)) return exclusive(word);
  if (word.is(0xbb000000, 0x18000000))
    return access(word, place({}, word.relative(5, 19), word.flag(30) ? 8 : 4), true);
  if (word.is(0xbe800000, 0x0c800000)) return {.clobbers = uint64_t{1} << word.rn()};  // ld1 and the like, post-indexed
  return word.flag(26) ? Step() : changes(word.rd());
}

Step decode_class(Word word) {
  if (word.is(0x1c000000, 0x10000000)) return with_immediate(word);
  if (word.is(0x1c000000, 0x14000000)) return transfer(word);
  if (word.is(0x0a000000, 0x08000000)) return load_or_store(word);
  if (word.is(0x0e000000, 0x0a000000)) return with_registers(word);
  if (word.is(0x0e000000, 0x0e000000)) return with_vectors(word);
  if (word.is(0x1e000000, 0x04000000)) return with_scalable_vectors(word);
  return word.is(0xffff0000, 0) ? Step{.kind = Kind::kTrap} : Step();
}

}  // namespace

uint32_t word_at(const Memory& code, uint64_t address) {
  return static_cast<uint32_t>(code.read_integer(address, kInstructionSize).value_or(0));
}

Step decode(uint32_t word, uint64_t address) {
  Step step = decode_class({word, address});
  step.size = kInstructionSize;
  return step;
}

}  // namespace pausestack::unwind::aarch64
