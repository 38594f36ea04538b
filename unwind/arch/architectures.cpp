#include "unwind/arch/architectures.h"

#include "unwind/arch/aarch64/aarch64.h"
#include "unwind/arch/x86/x86.h"

namespace pausestack::unwind {

const Architecture* find_architecture(uint16_t elf_machine, unsigned word_size) {
  for (const Architecture* known : {&kAmd64, &kI386, &kAarch64}) {
    if (known->elf_machine == elf_machine && known->word_size == word_size) return known;
  }
  return nullptr;
}

const Architecture& host_architecture() {
#ifdef __aarch64__
  return kAarch64;
#else
  return kAmd64;
#endif
}

}  // namespace pausestack::unwind
