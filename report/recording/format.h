#pragma once

#include <cstddef>
#include <string_view>

// The constants of the file format, which docs/recording.md describes.
namespace pausestack::report {

inline constexpr std::string_view kFormatName = "pausestack";
inline constexpr unsigned kFormatVersion = 2;

inline constexpr size_t kMaxLineSize = 16 << 20;
inline constexpr size_t kMaxTextSize = 1 << 20;
inline constexpr size_t kMaxLines = 1 << 28;
inline constexpr size_t kMaxBlankLines = 100'000;  ///< In a row.
inline constexpr size_t kMaxStackDepth = 1 << 20;  ///< Inlined frames included.
inline constexpr size_t kMaxEntries = 1 << 28;     ///< Stacks and thread changes together.

}  // namespace pausestack::report
