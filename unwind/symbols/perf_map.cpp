#include "unwind/symbols/perf_map.h"

#include <algorithm>
#include <charconv>
#include <optional>

namespace pausestack::unwind {
namespace {

constexpr size_t kMaxLineSize = 4096;

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size())); }

std::optional<uint64_t> take_hex(std::string_view& text) {
  skip_blanks(text);
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  text = {end, text.end()};
  if (error != std::errc() || (!text.starts_with(' ') && !text.starts_with('\t'))) return std::nullopt;
  return value;
}

}  // namespace

void PerfMap::append(std::string_view text) {
  while (!text.empty()) {
    const size_t end = text.find('\n');
    partial_line_ += text.substr(0, std::min(end, kMaxLineSize - partial_line_.size()));
    if (end == std::string_view::npos) return;
    add_line(partial_line_);
    partial_line_.clear();
    text.remove_prefix(end + 1);
  }
}

void PerfMap::add_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::optional<uint64_t> start = take_hex(line);
  const std::optional<uint64_t> size = take_hex(line);
  skip_blanks(line);
  if (!start || !size || *start + *size <= *start || line.empty()) return;
  auto first = entries_.lower_bound(*start);
  if (first != entries_.begin() && std::prev(first)->second.end > *start) --first;
  entries_.erase(first, entries_.lower_bound(*start + *size));
  entries_.emplace(*start, Entry{*start + *size, std::string(line)});
}

std::string_view PerfMap::find(uint64_t address) const {
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin() || address >= std::prev(after)->second.end) return {};
  return std::prev(after)->second.name;
}

}  // namespace pausestack::unwind
