#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "unwind/base/target_files.h"
#include "unwind/elf/elf_file.h"

namespace pausestack::unwind {

/// Where the user wants debug files looked for, beside the usual places.
struct DebugSearch {
  std::vector<std::string> directories;
  bool use_debuginfod = false;
  std::chrono::milliseconds debuginfod_timeout{30'000};
};

/// Where a module lives, as its process sees it.
struct ModuleOrigin {
  std::string path;
  TargetFiles files;
};

struct FoundDebugFile {
  std::unique_ptr<ElfFile> file;  ///< Null if there is none.
  std::string path;
  std::string problem;  ///< Why a candidate was refused or a download failed, if there is no file.
};

/// The separate debug file of `binary`, by build id or debuglink. One from another build is refused.
FoundDebugFile find_debug_file(const ElfFile& binary, const ModuleOrigin& origin, const DebugSearch& search);

/// The file that dwz moved the shared parts of `debug`, found at `origin`, into.
FoundDebugFile find_supplement(const ElfFile& debug, const ModuleOrigin& origin, const DebugSearch& search);

}  // namespace pausestack::unwind
