#pragma once

#include "unwind/base/architecture.h"

namespace pausestack::unwind {

/// The architecture of an ELF file with this machine and word size. Null if it is not one that we know.
const Architecture* find_architecture(uint16_t elf_machine, unsigned word_size);

/// The one that this program was built for.
const Architecture& host_architecture();

}  // namespace pausestack::unwind
