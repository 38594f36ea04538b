#include "report/views/annotate_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/views/caveats_view.h"
#include "report/views/findings_view.h"
#include "report/views/table_view.h"
#include "report/wording/frame_text.h"

namespace pausestack::report {
namespace {

constexpr uint64_t kContext = 1;
constexpr double kLeastShareWithContext = 0.05;
constexpr size_t kUsualFunctions = 10;

using Lines = std::map<uint32_t, Row>;

void print_line(std::ostream& out, const std::string& margin, uint64_t number, std::string_view text,
                const Look& look) {
  print(out, "{} {}{}{}\n", look.strong(fmt::format("{:>15}", margin)), look.faint(fmt::format("{:>5}", number)),
        text.empty() ? "" : "  ", clip(printable_source(text), look.room(23)));
}

void print_file(std::ostream& out, const Recording& recording, const Group& group, const Lines& lines,
                const SourceText* whole, const Look& look) {
  uint64_t printed = 0;
  for (const auto& [number, row] : lines) {
    const bool is_costly = group.share(row.cost.weight).fraction >= kLeastShareWithContext;
    const uint64_t context = whole != nullptr && is_costly ? kContext : 0;
    const uint64_t first = std::max(printed + 1, number - std::min<uint64_t>(number, context));
    const auto next = lines.upper_bound(number);
    const uint64_t last = std::min<uint64_t>(number + context, next == lines.end() ? UINT32_MAX : next->first - 1);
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

struct FunctionLines {
  Row function;
  std::map<Id, Lines> files;  // A function may have lines in several, as from a macro.
};

// Those in which most time is spent come first, and then their callers.
std::vector<FunctionLines> costliest_functions(const Profile& profile, const Group& group, bool all_frames) {
  const Places& places = profile.places();
  std::map<Id, FunctionLines> by_key;
  const std::vector<Row> functions = tally(profile, group, Grain::kFunction, all_frames);
  for (const Row& row : tally(profile, group, Grain::kLine, all_frames)) {
    const Frame& frame = profile.recording().frames[row.frame];
    if (frame.file != kNone && frame.line != 0)
      by_key[places.key(row.frame, Grain::kFunction)].files[frame.file].emplace(frame.line, row);
  }
  std::vector<FunctionLines> found;
  for (const Row& row : functions) {
    if (by_key.contains(row.key)) found.push_back({row, std::move(by_key[row.key].files)});
  }
  std::ranges::stable_sort(found, std::greater(), [](const FunctionLines& any) { return any.function.self; });
  return found;
}

// A function's own time takes in that of the libraries which are folded into it.
std::string_view own_time_words(const Look& look) {
  return look.all_frames ? "with nothing called" : "in itself or a library";
}

void print_function(std::ostream& out, const Profile& profile, const Group& group, const FunctionLines& lines,
                    RecordingSources& sources, const Look& look) {
  const Recording& recording = profile.recording();
  print(out, "\n{}: {} {}, {} in all\n",
        look.strong(clip(function_text(profile.places(), lines.function.frame, look.all_frames), look.room(40))),
        percent(group.share(lines.function.self).fraction), own_time_words(look),
        percent(group.share(lines.function.cost.weight).fraction));
  for (const auto& [file, sampled] : lines.files) {
    const SourceText* whole = sources.text(file);
    const char* remark = whole != nullptr                   ? ""
                         : recording.sources.contains(file) ? " (missing or changed here, so only the recorded lines)"
                                                            : " (not found; try --source-map OLD=NEW)";
    print(out, "  {}{}\n", printable(recording.files[file]), remark);
    print_file(out, recording, group, sampled, whole, look);
  }
}

}  // namespace

void print_annotated(std::ostream& out, const Profile& profile, RecordingSources& sources,
                     std::optional<size_t> most_functions, const Look& look) {
  print(out, "{}\n", look.strong(headline(Diagnosis(profile))));
  for (const Group& group : profile.groups()) {
    if (group.stays.empty()) continue;
    print_group_title(out, profile, group, look);
    const std::vector<FunctionLines> functions = costliest_functions(profile, group, look.all_frames);
    if (functions.empty()) out << "  No frame here has a line number.\n";
    const size_t shown =
        std::min(functions.size(), most_functions.value_or(look.all_frames ? SIZE_MAX : kUsualFunctions));
    for (const FunctionLines& lines : std::span(functions).first(shown))
      print_function(out, profile, group, lines, sources, look);
    if (shown < functions.size()) {
      print(out, "\n{}, each with at most {} {}; --top N shows more.\n",
            count_of(functions.size() - shown, "more function"),
            percent(group.share(functions[shown].function.self).fraction), own_time_words(look));
    }
  }
  print_caveats(out, profile, look);
}

}  // namespace pausestack::report
