#pragma once

// Private to unwind/symbols.
#include <array>
#include <bitset>
#include <optional>
#include <string>

#include "unwind/base/architecture.h"
#include "unwind/base/memory.h"
#include "unwind/symbols/die.h"

namespace pausestack::unwind {

/// The first bytes of a variable. The optimiser may have kept only some of them.
class ObjectBytes {
 public:
  static constexpr size_t kSize = 32;

  void put(size_t offset, Bytes bytes);
  void put_integer(size_t offset, uint64_t value, size_t size);
  [[nodiscard]] std::optional<uint64_t> integer(uint64_t offset, uint64_t size) const;

  /// The value exists, but in a register that the kernel does not show for a sleeping thread.
  bool in_unknown_register = false;

 private:
  std::array<uint8_t, kSize> bytes_{};
  std::bitset<kSize> known_;
};

/// A value of `type` as text of bounded length. Strings are read from `memory`.
std::string show_value(Dwarf_Die type, const ObjectBytes& object, const Architecture& architecture,
                       const Memory& memory);

}  // namespace pausestack::unwind
