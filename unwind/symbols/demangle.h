#pragma once

#include <string>
#include <string_view>

namespace pausestack::unwind {

/// A symbol's name as its source spells it (C, C++, Rust or Go), without parameters, version or compiler suffix.
std::string demangle(std::string_view symbol);

}  // namespace pausestack::unwind
