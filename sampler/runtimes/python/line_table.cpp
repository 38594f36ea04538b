#include "sampler/runtimes/python/line_table.h"

namespace pausestack::sampler::python {
namespace {

// 3.9 has pairs of the distance to the next line's code, and the change of line there.
int64_t line_by_steps(const Code& code, int64_t offset) {
  const std::vector<uint8_t>& table = code.line_table;
  int64_t line = code.first_line;
  int64_t start = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    start += table[i];
    if (start > offset) break;
    line += static_cast<int8_t>(table[i + 1]);
  }
  return line;
}

// 3.10 has pairs of a range's length, and the change of line at its start.
int64_t line_by_ranges(const Code& code, int64_t offset) {
  constexpr uint8_t kNoLine = 0x80;
  const std::vector<uint8_t>& table = code.line_table;
  int64_t line = code.first_line;
  int64_t end = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    end += table[i];
    if (table[i + 1] != kNoLine) line += static_cast<int8_t>(table[i + 1]);
    if (offset < end) return table[i + 1] == kNoLine ? 0 : line;
  }
  return 0;
}

// Six bits to a byte, the lowest of all being the sign.
int64_t read_signed(unwind::Bytes bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); ++i) {
    value |= uint64_t{bytes[i] & 63U} << (6 * i);
    if ((bytes[i] & 64U) == 0) break;
  }
  const auto magnitude = static_cast<int64_t>(value >> 1U);
  return value % 2 == 1 ? -magnitude : magnitude;
}

// From 3.11 on, only an entry's first byte has the top bit. It holds the entry's form and the range's length.
int64_t line_by_locations(const Code& code, int64_t offset) {
  enum Form { kSameLine = 10, kWithoutColumns = 13, kLong = 14, kNowhere = 15 };
  const std::vector<uint8_t>& table = code.line_table;
  int64_t line = code.first_line;
  int64_t end = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    if (table[i] < 0x80) continue;
    const int form = table[i] >> 3 & 15;
    end += 2 * ((table[i] & 7) + 1);
    if (form > kSameLine && form < kWithoutColumns) line += form - kSameLine;
    if (form == kWithoutColumns || form == kLong) line += read_signed(unwind::slice(table, i + 1));
    if (offset < end) return form == kNowhere ? 0 : line;
  }
  return 0;
}

}  // namespace

uint32_t line_at(const Code& code, int64_t offset, Version version) {
  if (offset < 0) return code.first_line;
  const auto read = version.minor == 9 ? line_by_steps : version.minor == 10 ? line_by_ranges : line_by_locations;
  const int64_t line = read(code, offset);
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

}  // namespace pausestack::sampler::python
