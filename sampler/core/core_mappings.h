#pragma once

#include <vector>

#include "sampler/core/core_memory.h"
#include "sampler/core/core_notes.h"

namespace pausestack::sampler {

/// The process's memory map, put together from the core file's segments and its list of files.
///
/// gcore has no segment for a mapping that it leaves out. Such a one is given as readable and not executable.
std::vector<Mapping> core_mappings(const CoreFile& core, const CoreNotes& notes, const CoreMemory& memory);

}  // namespace pausestack::sampler
