#pragma once

#include <string>
#include <string_view>

namespace pausestack::sampler {

/// A command line as it is shown and saved: joined by spaces, and with `***` for what plainly is a secret. That is a
/// URL's password, a bearer token, and the value of a flag or variable that is named like a password, token or secret.
///
/// `arguments` has NULs between them. A core file, or a program that has rewritten its title, gives one long argument.
std::string command_text(std::string_view arguments, bool keeps_secrets);

}  // namespace pausestack::sampler
