#include "unwind/elf/decompress.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>

namespace pausestack::unwind {
namespace {

constexpr uint32_t kCompressZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks.
constexpr uint64_t kMaxSectionSize = 8ULL << 30;
constexpr uint64_t kAnyRatioSize = 16 << 20;
constexpr uint64_t kMaxRatio = 200;  // Large DWARF sections shrink by 3 to 30 times.
constexpr uint64_t kMaxXzSize = 256 << 20;

template <typename Header>
std::optional<PackedSection> read_compression_header(Bytes bytes) {
  const auto header = load<Header>(bytes);
  if (!header || (header->ch_type != ELFCOMPRESS_ZLIB && header->ch_type != kCompressZstd)) return std::nullopt;
  const auto format = header->ch_type == kCompressZstd ? PackedSection::Format::kZstd : PackedSection::Format::kZlib;
  return PackedSection{format, slice(bytes, sizeof(Header)), header->ch_size};
}

}  // namespace

std::optional<PackedSection> inspect_section(const Section& section, const Architecture& architecture) {
  std::optional<PackedSection> packed{{PackedSection::Format::kPlain, section.bytes, section.bytes.size()}};
  if ((section.flags & SHF_COMPRESSED) != 0) {
    packed = architecture.has_64_bit_words() ? read_compression_header<Elf64_Chdr>(section.bytes)
                                             : read_compression_header<Elf32_Chdr>(section.bytes);
  } else if (section.name.starts_with(".zdebug") && as_text(section.bytes).starts_with("ZLIB")) {
    const uint64_t size = __builtin_bswap64(load<uint64_t>(section.bytes, 4).value_or(0));
    packed = {PackedSection::Format::kZlib, slice(section.bytes, 12), size};
  }
  const uint64_t limit = std::clamp<uint64_t>(section.bytes.size() * kMaxRatio, kAnyRatioSize, kMaxSectionSize);
  return packed && packed->size <= limit ? packed : std::nullopt;
}

bool expand_section(const PackedSection& section, std::span<uint8_t> out) {
  const Bytes in = section.payload;
  switch (section.format) {
    case PackedSection::Format::kPlain:
      std::ranges::copy(slice(in, 0, out.size()), out.begin());
      return in.size() == out.size();
    case PackedSection::Format::kZstd:
      return ZSTD_decompress(out.data(), out.size(), in.data(), in.size()) == out.size();
    case PackedSection::Format::kZlib:
      break;
  }
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater && libdeflate_zlib_decompress(inflater.get(), in.data(), in.size(), out.data(), out.size(),
                                                nullptr) == LIBDEFLATE_SUCCESS;
}

Buffer expand_xz(Bytes stream) {
  Buffer out(std::min(stream.size() * kMaxRatio, kMaxXzSize));
  uint64_t memory_limit = kMaxXzSize;
  size_t read = 0;
  size_t written = 0;
  if (lzma_stream_buffer_decode(&memory_limit, 0, nullptr, stream.data(), &read, stream.size(), out.writable().data(),
                                &written, out.size()) != LZMA_OK) {
    return {};
  }
  out.shrink(written);
  return out;
}

}  // namespace pausestack::unwind
