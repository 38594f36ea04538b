#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace pausestack::sampler {

/// Takes the words of a line in /proc from left to right. Past the end they are empty, and numbers 0.
class Fields {
 public:
  explicit Fields(std::string_view text) : text_(text) {}

  std::string_view word() {
    const std::string_view text = rest();
    size_t size = 0;
    while (size < text.size() && !is_blank(text[size])) ++size;
    text_.remove_prefix(size);
    return text.substr(0, size);
  }

  void skip(int count) {
    while (count-- > 0) word();
  }

  template <typename T = uint64_t>
  T number(int base = 10) {
    return parse<T>(word(), base);
  }

  std::string_view rest() {
    while (!text_.empty() && is_blank(text_.front())) text_.remove_prefix(1);
    return text_;
  }

  /// The number that `text` starts with.
  template <typename T = uint64_t>
  static T parse(std::string_view text, int base = 10) {
    if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
    T value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value, base);
    return value;
  }

 private:
  static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\n'; }

  std::string_view text_;
};

/// What follows the first `separator`; empty if there is none.
inline std::string_view after(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + 1);
}

template <typename Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (; !text.empty(); text = after(text, '\n')) visit(text.substr(0, text.find('\n')));
}

/// What follows "key:" in a file of such lines, as status and fdinfo are.
inline std::string_view value_of(std::string_view text, std::string_view key) {
  for (; !text.empty(); text = after(text, '\n')) {
    if (text.starts_with(key) && text.substr(key.size()).starts_with(':')) {
      return Fields(text.substr(0, text.find('\n')).substr(key.size() + 1)).rest();
    }
  }
  return {};
}

}  // namespace pausestack::sampler
