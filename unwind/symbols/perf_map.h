#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace pausestack::unwind {

/// The names that a JIT compiler gives its code in /tmp/perf-PID.map: a line of "START SIZE name" for each function.
class PerfMap {
 public:
  /// Takes the next bytes of the file, cut anywhere. Later entries replace those that they overlap.
  void append(std::string_view text);

  /// Empty if no entry covers the address.
  [[nodiscard]] std::string_view find(uint64_t address) const;

 private:
  struct Entry {
    uint64_t end;
    std::string name;
  };
  void add_line(std::string_view line);

  std::map<uint64_t, Entry> entries_;
  std::string partial_line_;
};

}  // namespace pausestack::unwind
