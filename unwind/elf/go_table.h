#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "unwind/elf/elf_file.h"

namespace pausestack::unwind {

/// The table by which Go's runtime prints its own stacks, and which no stripping removes. Read from Go 1.18 on.
class GoTable {
 public:
  /// Null if the file has none that we can read. `file` must outlive the result.
  static std::unique_ptr<GoTable> find(const ElfFile& file);

  struct Function {
    uint64_t start, end;
    std::string_view name;
    Bytes record;  ///< The runtime's _func, and what follows it.
  };
  /// Unknown text is empty, and an unknown line 0.
  struct Call {
    std::string_view function, file;
    uint32_t line = 0, function_line = 0;
  };

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] Function function(size_t index) const;
  [[nodiscard]] std::optional<Function> function_at(uint64_t address) const;
  /// The calls at a file address, innermost first. Empty outside Go's code.
  [[nodiscard]] std::vector<Call> calls_at(uint64_t address) const;
  /// How far the function has moved the stack pointer down there.
  [[nodiscard]] std::optional<int32_t> frame_size_at(uint64_t address) const;

 private:
  struct InlinedCall {
    std::string_view function;
    uint32_t function_line;
    uint32_t call_offset;  // Of an instruction that has the line of the call.
  };

  GoTable() = default;
  [[nodiscard]] uint32_t listed(const Function& function, uint64_t index) const;
  [[nodiscard]] uint32_t inline_indexes(const Function& function) const;
  [[nodiscard]] std::optional<InlinedCall> inlined_call(const Function& function, uint64_t index) const;
  [[nodiscard]] bool has_sound_inlining() const;
  [[nodiscard]] std::optional<int32_t> value_at(uint32_t table, uint64_t offset) const;
  [[nodiscard]] Call place_in(const Function& function, uint64_t offset) const;

  bool has_first_lines_ = false;  // From Go 1.20 on.
  size_t count_ = 0;
  uint64_t text_ = 0;
  uint64_t code_unit_ = 1;  // The bytes that lengths of code are counted in.
  Bytes names_, units_, files_, values_, functions_;
  Bytes function_data_;  // Empty if it was not found.
};

}  // namespace pausestack::unwind
