#pragma once

#include <array>
#include <map>

#include "unwind/base/architecture.h"
#include "unwind/frames/step.h"

namespace pausestack::unwind {

/// A word as far as code alone tells it: an unknown, plus a number. Equal computations give equal unknowns.
struct Symbolic {
  uint64_t unknown = 0;  ///< 0 for a constant.
  uint64_t offset = 0;

  auto operator<=>(const Symbolic&) const = default;
  [[nodiscard]] Symbolic plus(uint64_t number) const { return {unknown, offset + number}; }
  [[nodiscard]] bool surely_differs_from(const Symbolic& other) const {
    return unknown == other.unknown && offset != other.offset;
  }
};

/// An unknown that stands for something made of these.
Symbolic derive(std::initializer_list<uint64_t> parts);

/// The addresses that unknowns were loaded from.
using Loads = std::map<uint64_t, Symbolic>;

/// The registers and stack slots at one point in a function, in terms of those at its entry.
class SymbolicState {
 public:
  explicit SymbolicState(const Architecture& architecture);

  static Symbolic at_entry(unsigned reg) { return {reg + 1U}; }
  [[nodiscard]] Symbolic get(unsigned reg) const { return registers_.at(reg); }
  /// By their addresses.
  [[nodiscard]] const std::map<Symbolic, Symbolic>& slots() const { return slots_; }

  [[nodiscard]] Symbolic address_of(const Operand& operand) const;
  /// `address` is that of the instruction.
  [[nodiscard]] Symbolic read(const Operand& operand, uint64_t address, Loads& loads) const;
  void execute(const Step& step, uint64_t address, Loads& loads);
  /// Keeps what is true on both paths to `address`. False if that changes nothing.
  bool merge(const SymbolicState& other, uint64_t address);

 private:
  [[nodiscard]] Symbolic load(Symbolic from, unsigned size, Loads& loads) const;
  void copy(const Step& step, uint64_t address, Loads& loads);
  void write(const Operand& operand, Symbolic value);

  const Architecture* architecture_;
  std::array<Symbolic, Registers::kCapacity> registers_;
  std::map<Symbolic, Symbolic> slots_;
};

}  // namespace pausestack::unwind
