#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "report/analysis/profile.h"
#include "report/views/look.h"

namespace pausestack::report {

/// What is unknown or doubtful in a profile and how to cure it, a sentence each.
std::vector<std::string> caveats(const Profile& profile);

void print_caveats(std::ostream& out, const Profile& profile, const Look& look);

/// The one caveat that belongs on the first screen: how to get names for Java's or node's frames. Empty if they have
/// them.
std::string advice_on_names(const Profile& profile);

}  // namespace pausestack::report
