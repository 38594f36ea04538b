#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "unwind/elf/elf_file.h"

namespace pausestack::unwind {

/// The pointers in a file's data, as file addresses. In a position-independent file lld leaves zeros in their place,
/// and gives the values only in the relocations.
class FilePointers {
 public:
  /// `file` must outlive it.
  explicit FilePointers(const ElfFile& file);

  /// The word at an address. 0 if there is none.
  [[nodiscard]] uint64_t at(uint64_t address) const;
  /// The addresses of the first few words that point at `target`.
  [[nodiscard]] std::vector<uint64_t> to(uint64_t target) const;

 private:
  struct Relocation {
    uint64_t address, value;
  };
  const ElfFile& file_;
  std::vector<Relocation> relocations_;  // In address order.
};

/// The addresses of the first few places in a file's data that have these bytes.
std::vector<uint64_t> find_in_data(const ElfFile& file, std::string_view bytes, unsigned alignment = 1);

}  // namespace pausestack::unwind
