#include "unwind/locks/symbolic_state.h"

namespace pausestack::unwind {
namespace {

constexpr size_t kMostSlots = 64;

// These keep the unknowns of different origins apart.
enum Origin : uint64_t { kSum, kProduct, kLoad, kPart, kResult, kClobber, kMerge, kUnread };

Symbolic sum_of(Symbolic a, Symbolic b) {
  if (a.unknown == 0) return b.plus(a.offset);
  if (b.unknown == 0) return a.plus(b.offset);
  return derive({kSum, std::min(a.unknown, b.unknown), std::max(a.unknown, b.unknown)}).plus(a.offset + b.offset);
}

// True if that changes `value`.
bool merge_value(Symbolic& value, Symbolic other, Symbolic either) {
  if (value == other || value == either) return false;
  value = either;
  return true;
}

}  // namespace

Symbolic derive(std::initializer_list<uint64_t> parts) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  constexpr uint64_t kNoRegister = uint64_t{1} << 63U;
  uint64_t hash = 1;
  for (const uint64_t part : parts) {
    hash = (hash ^ part) * kOddMultiplier;
    hash ^= hash >> 29U;
  }
  return {hash | kNoRegister};
}

SymbolicState::SymbolicState(const Architecture& architecture) : architecture_(&architecture) {
  for (unsigned reg = 0; reg < registers_.size(); ++reg) registers_.at(reg) = at_entry(reg);
}

Symbolic SymbolicState::address_of(const Operand& operand) const {
  const Symbolic base = (operand.reg ? get(*operand.reg) : Symbolic()).plus(operand.number);
  if (!operand.index) return base;
  const Symbolic index = get(*operand.index);
  const bool keeps_unknown = index.unknown == 0 || operand.scale == 1;
  const Symbolic scaled = keeps_unknown ? Symbolic{index.unknown} : derive({kProduct, index.unknown, operand.scale});
  return sum_of(base, scaled.plus(index.offset * operand.scale));
}

Symbolic SymbolicState::load(Symbolic from, unsigned size, Loads& loads) const {
  const bool is_word = size == architecture_->word_size;
  if (const auto slot = slots_.find(from); is_word && slot != slots_.end()) return slot->second;
  const Symbolic value = derive({kLoad, from.unknown, from.offset, size});
  if (is_word) loads.emplace(value.unknown, from);
  return value;
}

Symbolic SymbolicState::read(const Operand& operand, uint64_t address, Loads& loads) const {
  if (operand.kind == Operand::Kind::kConstant) return {0, operand.number};
  if (operand.kind == Operand::Kind::kMemory) return load(address_of(operand), operand.size, loads);
  return operand.reg ? get(*operand.reg) : derive({kUnread, address});
}

void SymbolicState::write(const Operand& operand, Symbolic value) {
  const bool is_word = operand.size == architecture_->word_size;
  if (operand.kind == Operand::Kind::kRegister) {
    // Code that is not position-independent loads addresses into half a register.
    const bool is_whole = is_word || (operand.size == 4 && value.unknown == 0);
    registers_.at(operand.reg.value_or(0)) =
        is_whole ? value : derive({kPart, value.unknown, value.offset, operand.size});
  }
  if (operand.kind != Operand::Kind::kMemory) return;
  const Symbolic address = address_of(operand);
  const unsigned sp = architecture_->stack_pointer;
  const bool is_on_stack = address.unknown == at_entry(sp).unknown || address.unknown == get(sp).unknown;
  slots_.erase(address);
  if (is_on_stack && is_word && slots_.size() < kMostSlots) slots_.emplace(address, value);
}

// Both words are read before either is written.
void SymbolicState::copy(const Step& step, uint64_t address, Loads& loads) {
  const Symbolic value = read(step.from, address, loads);
  if (const std::optional<Step> second = step.second_copy()) write(second->to, read(second->from, address, loads));
  write(step.to, value);
  const std::optional<unsigned> base = step.memory_operand().reg;
  if (base && step.base_change != 0) registers_.at(*base) = get(*base).plus(step.base_change);
}

void SymbolicState::execute(const Step& step, uint64_t address, Loads& loads) {
  const unsigned word = architecture_->word_size;
  const Operand top{.kind = Operand::Kind::kMemory, .reg = architecture_->stack_pointer, .size = word};
  Symbolic& sp = registers_.at(architecture_->stack_pointer);
  Symbolic& fp = registers_.at(architecture_->frame_pointer);
  uint64_t clobbers = step.clobbers;
  switch (step.kind) {
    case Step::Kind::kCopy:
      copy(step, address, loads);
      break;
    case Step::Kind::kAddressOf:
      write(step.to, address_of(step.from));
      break;
    case Step::Kind::kAdd:
      write(step.to, sum_of(read(step.to, address, loads), read(step.from, address, loads)));
      break;
    case Step::Kind::kPush:
      sp = sp.plus(-uint64_t{word});
      slots_.erase(sp);
      break;
    case Step::Kind::kPop:
      write(step.to, read(top, address, loads));
      sp = sp.plus(word);
      break;
    case Step::Kind::kLeave:
      sp = fp.plus(word);
      fp = derive({kClobber, address});
      break;
    case Step::Kind::kCall:
      clobbers = ~(architecture_->callee_saved | uint64_t{1} << architecture_->stack_pointer);
      break;
    default:
      if (step.to.kind == Operand::Kind::kUnknown) break;
      const Symbolic first = step.kind == Step::Kind::kConvert ? Symbolic() : read(step.to, address, loads);
      const Symbolic second = read(step.from, address, loads);
      write(step.to, derive({kResult, step.opcode, first.unknown, first.offset, second.unknown, second.offset}));
  }
  for (unsigned reg = 0; clobbers != 0 && reg < architecture_->program_counter; ++reg) {
    if (((clobbers >> reg) & 1U) != 0) registers_.at(reg) = derive({kClobber, address, reg});
  }
}

bool SymbolicState::merge(const SymbolicState& other, uint64_t address) {
  bool has_changed = false;
  for (unsigned reg = 0; reg < architecture_->program_counter; ++reg)
    has_changed |= merge_value(registers_.at(reg), other.get(reg), derive({kMerge, address, reg}));
  for (auto& [slot, value] : slots_) {
    const Symbolic either = derive({kMerge, address, slot.unknown, slot.offset});
    const auto theirs = other.slots_.find(slot);
    has_changed |= merge_value(value, theirs != other.slots_.end() ? theirs->second : either, either);
  }
  return has_changed;
}

}  // namespace pausestack::unwind
