#include "report/views/annotate_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/views/caveats_view.h"
#include "report/views/findings_view.h"
#include "report/views/table_view.h"

namespace pausestack::report {
namespace {

constexpr uint64_t kContext = 3;

using Lines = std::map<uint32_t, Row>;

void print_line(std::ostream& out, const std::string& margin, uint64_t number, std::string_view text,
                const Look& look) {
  print(out, "{} {}{}{}\n", look.strong(fmt::format("{:>15}", margin)), look.faint(fmt::format("{:>5}", number)),
        text.empty() ? "" : "  ", clip(printable_source(text), look.width - 23));
}

void print_file(std::ostream& out, const Recording& recording, const Group& group, const Lines& lines,
                const SourceText* whole, const Look& look) {
  uint64_t printed = 0;
  for (const auto& [number, row] : lines) {
    const uint64_t context = whole != nullptr ? kContext : 0;
    const uint64_t first = std::max(printed + 1, number - std::min<uint64_t>(number, context));
    const auto next = lines.upper_bound(number);
    const uint64_t last = std::min<uint64_t>(number + context, next == lines.end() ? UINT32_MAX : next->first - 1);
    if (printed != 0 && first > printed + 1) print(out, "{}\n", look.faint(fmt::format("{:>21}", "...")));
    for (uint64_t line = first; line <= last; ++line) {
      const Share share = group.share(row.cost.weight);
      if (line == number) {
        print_line(out, fmt::format("{} {:>8}", percent(share.fraction), percent_range(share)), line,
                   recording.source_text(recording.frames[row.frame]), look);
      } else if (const std::string* text = whole->line(static_cast<uint32_t>(line))) {
        print_line(out, "", line, *text, look);
      }
    }
    printed = last;
  }
}

}  // namespace

void print_annotated(std::ostream& out, const Profile& profile, RecordingSources& sources, const Look& look) {
  const Recording& recording = profile.recording();
  print(out, "{}\n", look.strong(headline(Diagnosis(profile))));
  for (const Group& group : profile.groups()) {
    if (group.stays.empty()) continue;
    print_group_title(out, profile, group, look);
    std::vector<Id> files;
    std::map<Id, Lines> lines;
    for (const Row& row : tally(profile, group, Grain::kLine, look.all_frames)) {
      const Frame& frame = recording.frames[row.frame];
      if (frame.file == kNone || frame.line == 0) continue;
      if (!lines.contains(frame.file)) files.push_back(frame.file);
      lines[frame.file].emplace(frame.line, row);
    }
    if (files.empty()) out << "  No frame here has a line number.\n";
    for (const Id file : files) {
      const SourceText* whole = sources.text(file);
      const char* remark = whole != nullptr                   ? ""
                           : recording.sources.contains(file) ? " (missing or changed here, so only the recorded lines)"
                                                              : " (not found; try --source-map OLD=NEW)";
      print(out, "\n{}{}\n", look.strong(printable(recording.files[file])), remark);
      print_file(out, recording, group, lines[file], whole, look);
    }
  }
  print_caveats(out, profile, look);
}

}  // namespace pausestack::report
