#pragma once

#include <memory>
#include <span>

#include "sampler/model/process_view.h"

namespace pausestack::sampler {

/// The mappings of one load of a file: from the one with its header to the next header. `mapping` is one of `mappings`.
std::span<const Mapping> load_of(const std::vector<Mapping>& mappings, const Mapping& mapping);

/// Puts a file together from the target's memory. What is loaded has the call frame information, the dynamic symbols
/// and the build id, but no sections, unless it is the vdso. Null if it is no ELF file.
std::unique_ptr<unwind::ElfFile> copy_loaded_image(const unwind::Memory& memory, std::span<const Mapping> load);

/// The first bytes of an ELF file as a file of their own, for its segments and its build id.
std::unique_ptr<unwind::ElfFile> parse_header_page(unwind::Bytes page);

inline constexpr std::string_view kVdsoPath = "[vdso]";

}  // namespace pausestack::sampler
