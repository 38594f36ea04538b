#pragma once

#include <ostream>

#include "report/analysis/profile.h"
#include "report/views/look.h"

namespace pausestack::report {

/// The lines and functions whose share changed most, with those marked that changed by more than chance.
void print_diff(std::ostream& out, const Profile& before, const Profile& after, const Look& look);

}  // namespace pausestack::report
