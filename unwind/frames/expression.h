#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "unwind/base/architecture.h"
#include "unwind/base/memory.h"

namespace pausestack::unwind {

/// One decoded DWARF operation. `offset` is its place in the encoded expression, which branches refer to.
struct Operation {
  uint8_t code;
  uint64_t first = 0, second = 0, offset = 0;
};

using Expression = std::vector<Operation>;

/// Copies libdw's operations, without naming its type in a header.
template <typename DwarfOp>
Expression copy_expression(const DwarfOp* operations, size_t count) {
  Expression expression;
  for (const DwarfOp& op : std::span(operations, count))
    expression.push_back({op.atom, op.number, op.number2, op.offset});
  return expression;
}

struct ExpressionContext {
  const Architecture& architecture;
  const Registers& registers;
  const Memory& memory;
  std::optional<uint64_t> frame_address;  ///< The canonical frame address.
  std::optional<uint64_t> frame_base;
  uint64_t bias = 0;
};

/// Where an expression says that a value is.
struct Location {
  enum class Kind { kMemory, kRegister, kValue };
  Kind kind;
  uint64_t number;  ///< An address, a register's number, or the value itself.
};

/// Nothing if the expression is malformed, runs too long, or needs something unknown.
std::optional<Location> evaluate(std::span<const Operation> expression, const ExpressionContext& context);

/// The word at a location.
std::optional<uint64_t> read_word(const Location& location, const ExpressionContext& context);

}  // namespace pausestack::unwind
