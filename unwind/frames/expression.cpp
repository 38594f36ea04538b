#include "unwind/frames/expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace pausestack::unwind {
namespace {

constexpr int kMaxOperations = 1000;

using Value = std::optional<uint64_t>;

// A stack that remembers its first failure, so that operations need not check.
class ValueStack {
 public:
  explicit ValueStack(const Architecture& architecture) : architecture_(architecture) {}

  void push(Value value) {
    failed_ |= !value || size_ == values_.size();
    if (!failed_) values_[size_++] = architecture_.truncate(value.value_or(0));
  }
  uint64_t pop() {
    failed_ |= size_ == 0;
    return failed_ ? 0 : values_[--size_];
  }
  [[nodiscard]] Value peek(uint64_t depth) const { return depth < size_ ? Value(values_[size_ - 1 - depth]) : Value(); }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  const Architecture& architecture_;
  std::array<uint64_t, 64> values_{};
  size_t size_ = 0;
  bool failed_ = false;
};

Value plus(Value base, uint64_t offset) { return base ? Value(*base + offset) : Value(); }

Value apply_binary(uint8_t code, uint64_t a, uint64_t b, const Architecture& architecture) {
  const int64_t signed_a = architecture.as_signed(a);
  const int64_t signed_b = architecture.as_signed(b);
  // clang-format off
  switch (code) {
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_mod:   return b == 0 ? Value() : a % b;
    case DW_OP_div:   return b == 0 ? Value() : signed_b == -1 ? -a : static_cast<uint64_t>(signed_a / signed_b);
    case DW_OP_shl:   return b < 64 ? a << b : 0;
    case DW_OP_shr:   return b < 64 ? a >> b : 0;
    case DW_OP_shra:  return static_cast<uint64_t>(signed_a >> std::min<uint64_t>(b, 63));
    case DW_OP_eq:    return a == b;
    case DW_OP_ne:    return a != b;
    case DW_OP_lt:    return signed_a < signed_b;
    case DW_OP_le:    return signed_a <= signed_b;
    case DW_OP_gt:    return signed_a > signed_b;
    case DW_OP_ge:    return signed_a >= signed_b;
    default:          return std::nullopt;
  }
  // clang-format on
}

// The value that an operation pushes, after taking its operands.
Value compute(const Operation& op, ValueStack& stack, const ExpressionContext& context) {
  if (op.code >= DW_OP_lit0 && op.code <= DW_OP_lit31) return op.code - DW_OP_lit0;
  if (op.code >= DW_OP_const1u && op.code <= DW_OP_consts) return op.first;
  if (op.code >= DW_OP_breg0 && op.code <= DW_OP_breg31)
    return plus(context.registers.get(op.code - DW_OP_breg0), op.first);
  // clang-format off
  switch (op.code) {
    case DW_OP_addr:           return op.first + context.bias;
    case DW_OP_bregx:          return plus(context.registers.get(op.first), op.second);
    case DW_OP_fbreg:          return plus(context.frame_base, op.first);
    case DW_OP_call_frame_cfa: return context.frame_address;
    case DW_OP_dup:            return stack.peek(0);
    case DW_OP_over:           return stack.peek(1);
    case DW_OP_pick:           return stack.peek(op.first);
    case DW_OP_plus_uconst:    return stack.pop() + op.first;
    case DW_OP_neg:            return -stack.pop();
    case DW_OP_not:            return ~stack.pop();
    case DW_OP_deref:          return context.memory.read_integer(stack.pop(), context.architecture.word_size);
    case DW_OP_deref_size:     return context.memory.read_integer(stack.pop(), static_cast<uint8_t>(op.first));
    default:                   break;
  }
  // clang-format on
  const uint64_t top = stack.pop();
  if (op.code == DW_OP_abs) return context.architecture.as_signed(top) < 0 ? -top : top;
  return apply_binary(op.code, stack.pop(), top, context.architecture);
}

void execute(const Operation& op, ValueStack& stack, const ExpressionContext& context) {
  if (op.code == DW_OP_drop) {
    stack.pop();
  } else if (op.code == DW_OP_swap || op.code == DW_OP_rot) {
    const uint64_t top = stack.pop();
    const uint64_t second = stack.pop();
    const Value third = op.code == DW_OP_rot ? Value(stack.pop()) : Value();
    stack.push(top);
    if (third) stack.push(third);
    stack.push(second);
  } else if (op.code != DW_OP_nop) {
    stack.push(compute(op, stack, context));
  }
}

// The index of the operation that a branch goes to; the end counts as one.
std::optional<size_t> branch_target(std::span<const Operation> expression, const Operation& branch) {
  constexpr uint64_t kBranchSize = 3;
  const uint64_t target = branch.offset + kBranchSize + static_cast<uint64_t>(static_cast<int16_t>(branch.first));
  const auto found = std::ranges::find(expression, target, &Operation::offset);
  if (found == expression.end() && target < expression.back().offset) return std::nullopt;
  return found - expression.begin();
}

}  // namespace

std::optional<Location> evaluate(std::span<const Operation> expression, const ExpressionContext& context) {
  if (expression.size() == 1) {
    const Operation& op = expression.front();
    if (op.code == DW_OP_regx) return Location{Location::Kind::kRegister, op.first};
    if (op.code >= DW_OP_reg0 && op.code <= DW_OP_reg31) {
      return Location{Location::Kind::kRegister, static_cast<uint64_t>(op.code - DW_OP_reg0)};
    }
  }
  ValueStack stack(context.architecture);
  Location::Kind kind = Location::Kind::kMemory;
  int budget = kMaxOperations;
  for (size_t next = 0; next < expression.size() && !stack.failed();) {
    const Operation& op = expression[next++];
    if (--budget < 0) return std::nullopt;
    if (op.code == DW_OP_stack_value && next == expression.size()) {
      kind = Location::Kind::kValue;
    } else if (op.code != DW_OP_skip && op.code != DW_OP_bra) {
      execute(op, stack, context);
    } else if (op.code == DW_OP_skip || stack.pop() != 0) {
      const std::optional<size_t> target = branch_target(expression, op);
      if (!target) return std::nullopt;
      next = *target;
    }
  }
  const uint64_t result = stack.pop();
  if (stack.failed()) return std::nullopt;
  return Location{kind, result};
}

std::optional<uint64_t> read_word(const Location& location, const ExpressionContext& context) {
  if (location.kind == Location::Kind::kValue) return location.number;
  if (location.kind == Location::Kind::kRegister) return context.registers.get(location.number);
  return context.memory.read_integer(location.number, context.architecture.word_size);
}

}  // namespace pausestack::unwind
