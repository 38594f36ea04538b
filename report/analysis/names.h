#pragma once

#include <string>
#include <string_view>

namespace pausestack::report {

/// The last part of a path.
std::string_view base_name(std::string_view path);

/// A function's name without template arguments: "std::vector<int>::at" becomes "std::vector::at".
std::string short_name(std::string_view function);

bool equals_ignoring_case(std::string_view a, std::string_view b);

}  // namespace pausestack::report
