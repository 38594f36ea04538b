#pragma once

#include <string>
#include <utility>
#include <vector>

#include "report/source/source_text.h"
#include "unwind/base/target_files.h"

namespace pausestack::sampler {

/// Pairs of a directory as the debug information names it and where it is here.
using SourceMap = std::vector<std::pair<std::string, std::string>>;

/// Nothing unless it is a regular text file of at most 16 MiB that the target's user could read.
std::optional<report::SourceText> read_source(const std::string& path, const SourceMap& map,
                                              const unwind::TargetFiles& files);

/// For a saved recording, whose targets' roots are no longer to be had.
report::SourceReader recorded_source_reader(SourceMap map);

}  // namespace pausestack::sampler
