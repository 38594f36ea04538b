#pragma once

#include "sampler/runtimes/python/code.h"

namespace pausestack::sampler::python {

/// The line of the instruction at a byte offset, which is negative before the first. 0 if it has none.
uint32_t line_at(const Code& code, int64_t offset, Version version);

}  // namespace pausestack::sampler::python
