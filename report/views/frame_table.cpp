#include "report/views/frame_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/text.h"

namespace pausestack::report {
namespace {

constexpr size_t kLeastSourceWidth = 16;

// The end of a qualified name says more than its start. That of a closure needs the part before it.
std::string clip_name(const std::string& name, size_t width) {
  if (name.size() <= width) return name;
  const size_t first = name.size() - width + 3;
  const size_t scope = name.find("::", first);
  if (scope != std::string::npos && name[scope + 2] != '{') return "..." + name.substr(scope);
  if (scope != std::string::npos && name[first] > 0) return "..." + name.substr(first);
  const size_t dot = name.find('.', first - 1);
  const bool tail_tells =
      dot != std::string::npos && name.size() - dot >= width / 2 && name.find(' ') == std::string::npos;
  return tail_tells ? ".." + name.substr(dot) : clip(name, width);
}

}  // namespace

void FrameTable::add_from(const Places& places, std::string prefix, Id frame_id, std::string remark) {
  const Recording& recording = places.recording();
  const Frame& frame = recording.frames[frame_id];
  std::string location = location_text(places, frame_id);
  std::string text;
  if (grain_ == Grain::kLine) {
    text = recording.source_text(frame);
    std::ranges::replace(text, '\t', ' ');
    text = printable(text.erase(0, text.find_first_not_of(' ')));
    if (frame.guessed) location += location.empty() ? "(guessed)" : " (guessed)";
  } else if (frame.file != kNone && frame.line != 0) {
    location.erase(location.rfind(':'));
  }
  const bool shows_address =
      is_exact_ && (look_.all_frames || !places.is_in_openmp(places.recording().frames[frame_id]));
  lines_.push_back(
      {std::move(prefix), (shows_address ? exact_function_text : function_text)(places, frame_id, look_.all_frames),
       std::move(location), text.empty() ? std::move(remark) : std::move(text), true, places.is_library(frame_id)});
}

void FrameTable::add_text(std::string prefix, std::string text) {
  lines_.push_back({std::move(prefix), {}, {}, std::move(text), false, false});
}

void FrameTable::print(std::ostream& out) const {
  size_t location_width = 0;
  size_t name_end = 0;
  size_t prefix_width = 0;
  size_t text_width = 0;
  for (const Line& line : lines_) {
    if (!line.is_frame) continue;
    location_width = std::max(location_width, std::min<size_t>(line.location.size(), 36));
    prefix_width = std::max(prefix_width, line.prefix.size());
    name_end = std::max(name_end, line.prefix.size() + line.function.size());
    text_width = std::max(text_width, line.text.size());
  }
  // Names get what the source text leaves, but always enough to be recognised.
  const size_t taken = location_width + 2 + (text_width > 0 ? text_width + 2 : 0);
  name_end = std::min(name_end, std::max(prefix_width + (look_.width - std::min(prefix_width, look_.width / 2)) * 2 / 5,
                                         look_.width - std::min(taken, look_.width)));

  for (const Line& line : lines_) {
    if (!line.is_frame) {
      out << line.prefix
          << look_.faint(clip(line.text, look_.width - std::min(line.prefix.size(), look_.width - kLeastSourceWidth)))
          << '\n';
      continue;
    }
    const size_t name_width = name_end - line.prefix.size();
    const std::string name = look_.all_frames ? line.function : clip_name(line.function, name_width);
    std::string columns = fmt::format("{:<{}}  {:<{}}  ", name, name_width, line.location, location_width);
    const size_t used = line.prefix.size() + columns.size();
    const size_t room = std::max(look_.width - std::min(used, look_.width), look_.all_frames ? kLeastSourceWidth : 0);
    const std::string text = room < std::min(line.text.size(), kLeastSourceWidth / 2) ? "" : clip(line.text, room);
    if (text.empty()) columns.erase(columns.find_last_not_of(' ') + 1);
    out << line.prefix << (line.is_library ? look_.faint(columns) : look_.strong(columns)) << text << '\n';
  }
}

}  // namespace pausestack::report
