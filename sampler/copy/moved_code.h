#pragma once

#include <functional>

#include "sampler/model/process_view.h"

namespace pausestack::sampler {

/// The binary that a mapping is part of. Null if there is none.
using BinaryOf = std::function<std::shared_ptr<const unwind::ElfFile>(const Mapping&)>;

/// Servers copy their code to other memory at the same address, to have it on huge pages. This finds the binary by the
/// parts of it that are still mapped beside `mapping`, one of `mappings`, and checks that the bytes are its own.
std::optional<CodeMapping> find_moved_code(const std::vector<Mapping>& mappings, const Mapping& mapping,
                                           const unwind::Memory& memory, const BinaryOf& binary_of);

}  // namespace pausestack::sampler
