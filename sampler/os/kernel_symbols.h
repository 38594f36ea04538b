#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pausestack::sampler {

/// The kernel's functions, by address.
class KernelSymbols {
 public:
  /// `text` is that of /proc/kallsyms, whose addresses are all 0 to those who may not know them.
  explicit KernelSymbols(std::string_view text);

  /// Empty if unknown.
  [[nodiscard]] std::string_view find(uint64_t address) const;

 private:
  struct Entry {
    uint64_t address;
    uint32_t name, size;  // In `names_`. What is no function has no name, and only ends the function before it.
  };

  std::vector<Entry> entries_;
  std::string names_;
};

}  // namespace pausestack::sampler
