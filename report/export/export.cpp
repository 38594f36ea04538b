#include "report/export/export.h"

#include <stdexcept>

#include "report/export/formats.h"

namespace pausestack::report {

const std::vector<std::string>& export_formats() {
  static const std::vector<std::string> kFormats = {"pprof", "folded", "speedscope", "callgrind", "html"};
  return kFormats;
}

void write_export(std::ostream& out, const std::string& format, const Profile& profile, RecordingSources& sources) {
  if (format == "pprof") return write_pprof(out, profile);
  if (format == "folded") return write_folded(out, profile);
  if (format == "speedscope") return write_speedscope(out, profile);
  if (format == "callgrind") return write_callgrind(out, profile);
  if (format == "html") return write_html(out, profile, sources);
  throw std::invalid_argument("there is no format called " + format);
}

}  // namespace pausestack::report
