#pragma once

#include <string>

namespace pausestack::unwind {

/// What to run for a download: this very program, or where that can load no library, elfutils' own client.
const char* debuginfod_client_program();

/// Does what `debuginfod-find KIND BUILD_ID` does, and returns its exit status.
int run_debuginfod_client(const std::string& kind, const std::string& build_id);

}  // namespace pausestack::unwind
