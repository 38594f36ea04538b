#include "report/export/export.h"

namespace pausestack::report {
const std::vector<std::string>& export_formats() {
  static const std::vector<std::string> kFormats = {"pprof", "folded", "speedscope", "callgrind", "html"};
  return kFormats;
}
void write_export(std::ostream&, const std::string&, const Profile&, RecordingSources&) {}
}  // namespace pausestack::report
