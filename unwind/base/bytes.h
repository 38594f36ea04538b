#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace pausestack::unwind {

using Bytes = std::span<const uint8_t>;

/// Owned bytes that start out unwritten, so that a large buffer costs nothing until it is filled.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : data_(std::make_unique_for_overwrite<uint8_t[]>(size)), size_(size) {}

  static Buffer copy_of(Bytes bytes) {
    Buffer buffer(bytes.size());
    std::ranges::copy(bytes, buffer.data_.get());
    return buffer;
  }

  [[nodiscard]] std::span<uint8_t> writable() { return {data_.get(), size_}; }
  [[nodiscard]] Bytes bytes() const { return {data_.get(), size_}; }
  [[nodiscard]] size_t size() const { return size_; }
  void shrink(size_t size) { size_ = size < size_ ? size : size_; }

 private:
  std::unique_ptr<uint8_t[]> data_;
  size_t size_ = 0;
};

/// The part of [offset, offset + size) that lies inside `bytes`.
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  if (offset >= bytes.size()) return {};
  const uint64_t left = bytes.size() - offset;
  return bytes.subspan(offset, size < left ? size : left);
}

/// The T at `offset`, if all of it is there.
template <typename T>
std::optional<T> load(Bytes bytes, uint64_t offset = 0) {
  const Bytes part = slice(bytes, offset, sizeof(T));
  if (part.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, part.data(), sizeof(T));
  return value;
}

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

/// The NUL-terminated string at `offset`; empty if it has no end.
inline std::string_view string_at(Bytes bytes, uint64_t offset) {
  const std::string_view text = as_text(slice(bytes, offset));
  const size_t end = text.find('\0');
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

}  // namespace pausestack::unwind
