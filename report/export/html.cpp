#include "report/export/formats.h"
#include "report/export/page.h"
#include "report/export/page_data.h"

namespace pausestack::report {

void write_html(std::ostream& out, const Profile& profile, RecordingSources& sources) {
  // A script element ends at "</script", and "<!--" can keep it from ending. In JSON, '<' occurs only in strings.
  std::string data;
  for (const char c : page_data(profile, sources))
    data += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  const size_t mark = kPage.find(kPageDataMark);
  out << kPage.substr(0, mark) << data << kPage.substr(mark + kPageDataMark.size());
}

}  // namespace pausestack::report
