#pragma once

// Private to unwind/symbols.
#include <functional>

#include "unwind/frames/expression.h"
#include "unwind/symbols/dwarf_index.h"
#include "unwind/symbols/symbolizer.h"
#include "unwind/symbols/values.h"

namespace pausestack::unwind {

/// Gives the scopes at a file address, with the sections that locate variables.
using ScopeFinder = std::function<std::optional<DwarfIndex::Scopes>(Module&, uint64_t)>;

/// Finds the variables of the first frame of a context.
class FrameVariables {
 public:
  /// Both must outlive it.
  FrameVariables(const FrameContext& context, const ScopeFinder& find_scopes, int callers_left = 8);

  /// The function, then each call inlined into it. Empty if it has no debug information.
  [[nodiscard]] const std::vector<Dwarf_Die>& functions() const { return scopes_.functions; }
  [[nodiscard]] const Architecture& architecture() const { return state_.architecture; }
  /// As its module's file has it.
  [[nodiscard]] uint64_t address() const { return address_; }

  [[nodiscard]] ObjectBytes read(Dwarf_Die variable, const Memory& memory) const;
  /// Nothing unless all of it is in memory.
  [[nodiscard]] std::optional<uint64_t> address_of(Dwarf_Die variable) const;

 private:
  [[nodiscard]] Expression expression_of(Dwarf_Die die, unsigned name, bool* is_list = nullptr) const;
  [[nodiscard]] Expression decode(Dwarf_Attribute attribute) const;
  [[nodiscard]] std::optional<uint64_t> value_of(std::optional<Dwarf_Attribute> attribute) const;
  [[nodiscard]] std::optional<uint64_t> entry_value(uint64_t reg) const;
  [[nodiscard]] bool is_called_by(Dwarf_Die site, const FrameVariables& caller) const;
  void fetch(const Location& location, size_t offset, size_t size, const Memory& memory, ObjectBytes& object) const;

  const FrameContext& context_;
  const ScopeFinder& find_scopes_;
  int callers_left_;
  const CodeRegion* region_;
  ExpressionContext state_;
  uint64_t address_ = 0;
  DwarfIndex::Scopes scopes_{};
  bool in_prologue_ = false;
};

}  // namespace pausestack::unwind
