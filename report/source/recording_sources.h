#pragma once

#include <map>

#include "report/recording/recording.h"
#include "report/source/source_text.h"

namespace pausestack::report {

/// Reads, for a saved recording, the source files that are on this machine.
class RecordingSources {
 public:
  RecordingSources(const Recording& recording, SourceReader read);

  /// The whole file. Null if it cannot be read, or differs from the lines that were recorded.
  const SourceText* text(Id file);

 private:
  const Recording& recording_;
  SourceReader read_;
  SourceAccess access_;
  std::map<Id, std::optional<SourceText>> texts_;
};

/// Gives text to sampled lines that were recorded without.
void add_missing_source_lines(Recording& recording, const SourceReader& read);

}  // namespace pausestack::report
