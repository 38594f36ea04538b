#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace pausestack::report {

/// An index into one of a recording's tables.
using Id = uint32_t;
inline constexpr Id kNone = UINT32_MAX;

/// Holds each distinct value once, in the order of first appearance.
template <typename T>
class InternTable {
 public:
  Id intern(const T& value) {
    const auto [entry, is_new] = ids_.try_emplace(value, size());
    if (is_new) values_.emplace_back(entry->first);
    return entry->second;
  }

  InternTable() = default;
  InternTable(InternTable&&) noexcept = default;
  InternTable& operator=(InternTable&&) noexcept = default;

  [[nodiscard]] const T& operator[](Id id) const { return values_[id]; }
  [[nodiscard]] Id size() const { return static_cast<Id>(values_.size()); }

 private:
  struct ByteHash {
    size_t operator()(const T& value) const noexcept {
      return std::hash<std::string_view>()({reinterpret_cast<const char*>(&value), sizeof value});
    }
  };

  // The large tables are of plain integers, and worth a second copy that is quick to scan.
  static constexpr bool kIsPlain = std::has_unique_object_representations_v<T>;
  std::conditional_t<kIsPlain, std::unordered_map<T, Id, ByteHash>, std::map<T, Id>> ids_;
  std::vector<std::conditional_t<kIsPlain, T, std::reference_wrapper<const T>>> values_;
};

}  // namespace pausestack::report
