#pragma once

#include <ostream>

#include "report/analysis/profile.h"
#include "report/views/look.h"

namespace pausestack::report {

/// The verdict, then every thread of the first pause, with identical stacks grouped. Later pauses serve the verdict.
void print_dump(std::ostream& out, const Profile& profile, const Look& look);

}  // namespace pausestack::report
