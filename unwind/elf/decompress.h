#pragma once

#include <optional>
#include <span>

#include "unwind/elf/elf_file.h"

namespace pausestack::unwind {

/// A section's stored bytes and how to expand them.
struct PackedSection {
  enum class Format { kPlain, kZlib, kZstd };
  Format format;
  Bytes payload;
  uint64_t size;  ///< Once expanded.
};

/// Reads the compression header. Nothing if it is unknown, or claims a size that no real section has.
std::optional<PackedSection> inspect_section(const Section& section, const Architecture& architecture);

/// False unless the payload fills `out` exactly.
bool expand_section(const PackedSection& section, std::span<uint8_t> out);

/// Expands an xz stream, as MiniDebugInfo is stored. Empty on failure.
Buffer expand_xz(Bytes stream);

}  // namespace pausestack::unwind
