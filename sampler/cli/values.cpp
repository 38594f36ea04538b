#include "sampler/cli/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "report/text.h"

namespace pausestack::cli {
namespace {

constexpr double kLongestNs = 1000 * 3600e9;

[[noreturn]] void reject(const std::string& text, std::string_view why) {
  throw std::invalid_argument(fmt::format("'{}' {}", report::printable(text), why));
}

// The number that the text starts with, and the word after it. NaN if there is none.
std::pair<double, std::string> split_number(const std::string& text) {
  const std::string value = report::trimmed(text);
  double number = NAN;
  const char* const end = std::from_chars(value.data(), value.data() + value.size(), number).ptr;
  return {number, report::trimmed(end)};
}

}  // namespace

sampler::Duration parse_duration(const std::string& text, sampler::Duration least) {
  constexpr std::array<std::pair<std::string_view, double>, 8> kUnits = {{{"us", 1e3},
                                                                          {"\u00b5s", 1e3},
                                                                          {"ms", 1e6},
                                                                          {"s", 1e9},
                                                                          {"sec", 1e9},
                                                                          {"m", 60e9},
                                                                          {"min", 60e9},
                                                                          {"h", 3600e9}}};
  const std::pair<double, std::string> parts = split_number(text);
  const auto* const unit = std::ranges::find_if(
      kUnits, [&](const auto& known) { return report::equals_ignoring_case(known.first, parts.second); });
  if (!std::isfinite(parts.first) || (unit == kUnits.end() && (parts.first != 0 || !parts.second.empty()))) {
    reject(text, "is not a duration. Give a number and a unit (us, ms, s, m or h), such as 10ms or 1.5s");
  }
  const double ns = unit == kUnits.end() ? 0 : parts.first * unit->second;
  if (ns < static_cast<double>(least.count()) || ns > kLongestNs) {
    reject(text, fmt::format("is out of range. Give a duration from {}us to 1000h", least.count() / 1000));
  }
  return sampler::Duration(std::llround(ns));
}

uint64_t parse_count(const std::string& text, uint64_t least) {
  const std::string value = report::trimmed(text);
  uint64_t count = 0;
  const std::from_chars_result whole{value.data() + value.size(), std::errc()};
  if (std::from_chars(value.data(), whole.ptr, count) != whole || count < least) {
    reject(text, fmt::format("is not a whole number of {} or more, such as 100", least));
  }
  return count;
}

double parse_percentage(const std::string& text, double most_percent) {
  const auto [number, unit] = split_number(text);
  if (!std::isfinite(number) || number <= 0 || number > most_percent ||
      (unit != "%" && (!unit.empty() || number < 1))) {
    reject(text, fmt::format("is not a percentage above 0 and up to {}, such as 25%", most_percent));
  }
  return number / 100;
}

uint64_t parse_size(const std::string& text, uint64_t least) {
  const auto [number, unit] = split_number(text);
  double bytes = NAN;
  for (const auto& [letter, size] : {std::pair("K", 1 << 10), std::pair("M", 1 << 20), std::pair("G", 1 << 30)}) {
    for (const char* ending : {"", "B", "iB"}) {
      if (report::equals_ignoring_case(unit, std::string(letter) + ending)) bytes = number * size;
    }
  }
  const std::string smallest = least < (1 << 20) ? fmt::format("{}K", least >> 10U) : fmt::format("{}M", least >> 20U);
  if (!(bytes >= static_cast<double>(least) && bytes <= 0x1p40))
    reject(text, fmt::format("is not a size from {} to 1024G, such as 512M", smallest));
  return static_cast<uint64_t>(bytes);
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find_if(
      choices, [&](const std::string& choice) { return report::equals_ignoring_case(choice, report::trimmed(text)); });
  if (found == choices.end()) reject(text, fmt::format("is not one of {}", fmt::join(choices, ", ")));
  return found - choices.begin();
}

std::pair<std::string, std::string> parse_mapping(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string from = report::trimmed(text.substr(0, equals));
  const std::string to = equals == std::string::npos ? "" : report::trimmed(text.substr(equals + 1));
  if (from.empty() || to.empty()) reject(text, "is not OLD=NEW, such as /build/src=/home/me/src");
  return {from, to};
}

std::vector<std::string> split_list(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace pausestack::cli
