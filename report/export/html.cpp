#include "report/export/export.h"
#include "report/export/formats.h"
#include "report/export/page.h"
#include "report/export/page_data.h"

namespace pausestack::report {

namespace {

void write_page(std::ostream& out, std::string_view page, const std::string& json) {
  // A script element ends at "</script", and "<!--" can keep it from ending. In JSON, '<' occurs only in strings.
  std::string data;
  for (const char c : json) data += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  const size_t mark = page.find(kPageDataMark);
  out << page.substr(0, mark) << data << page.substr(mark + kPageDataMark.size());
}

}  // namespace

void write_html(std::ostream& out, const Profile& profile, RecordingSources& sources) {
  write_page(out, kPage, page_data(profile, sources));
}

void write_diff_html(std::ostream& out, const Profile& before, const Profile& after) {
  write_page(out, kDiffPage, diff_page_data(before, after));
}

}  // namespace pausestack::report
