#pragma once

#include <memory>
#include <string>
#include <vector>

#include "unwind/base/architecture.h"
#include "unwind/module.h"

namespace pausestack::unwind {

/// One executable mapping.
struct CodeRegion {
  uint64_t start = 0, end = 0;
  std::shared_ptr<Module> module;  ///< Null for generated code and for a file that could not be read.
  uint64_t bias = 0;               ///< Run-time address minus file address.
  std::string path;                ///< Empty for generated code.
  std::string problem;             ///< Why the file could not be read.

  bool operator==(const CodeRegion&) const = default;
};

/// Which code lies where in one process. It never changes: dlopen, dlclose and exec each make a new one.
class AddressSpace {
 public:
  /// `regions` are in address order.
  AddressSpace(const Architecture& architecture, std::vector<CodeRegion> regions)
      : architecture_(architecture), regions_(std::move(regions)) {}

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  [[nodiscard]] const std::vector<CodeRegion>& regions() const { return regions_; }
  [[nodiscard]] const CodeRegion* find(uint64_t address) const;
  /// A region of the module whose code or data, .bss included, covers `address`.
  [[nodiscard]] const CodeRegion* find_owner(uint64_t address) const;
  /// A return address without the signature that pointer authentication puts in the bits that no address uses.
  [[nodiscard]] uint64_t without_signature(uint64_t address) const;

 private:
  Architecture architecture_;
  std::vector<CodeRegion> regions_;
};

/// The bias of `file` when its bytes from `offset` on are mapped executable at `start`.
std::optional<uint64_t> load_bias(const ElfFile& file, uint64_t start, uint64_t offset);

}  // namespace pausestack::unwind
