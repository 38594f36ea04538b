#include <map>

#include "report/export/exported_names.h"
#include "report/export/formats.h"
#include "report/export/thread_time.h"
#include "report/views/look.h"

namespace pausestack::report {
namespace {

// The format has no quoting, so its separator is written as `printable` writes a control.
std::string without_separator(std::string_view name) {
  std::string result;
  for (const char c : name) result += c == ';' ? std::string_view("\\x3b") : std::string_view(&c, 1);
  return result;
}

}  // namespace

void write_folded(std::ostream& out, const Profile& profile) {
  const Recording& recording = profile.recording();
  std::vector<std::string> names;
  for (Id frame = 0; frame < recording.frames.size(); ++frame)
    names.push_back(without_separator(exported_name(profile.places(), frame)));
  const auto path_of = [&](Id stack) {
    std::string path;
    const std::vector<Id> frames = recording.frames_of(stack);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) path.append(";").append(names[*frame]);
    return frames.empty() ? fmt::format(";{}", kNoStack) : path;
  };

  const TimeScale scale(profile);
  for (const Group& group : profile.groups()) {
    std::map<Id, double> by_stack;
    std::map<std::string, double> by_path;
    for (const auto& [stay, chosen] : stretches_of(profile, group)) {
      (chosen ? by_stack[recording.samples[stay.sample].stack] : by_path[fmt::format(";{}", kFilteredOut)]) +=
          profile.weight(stay);
    }
    for (const auto& [stack, weight] : by_stack) by_path[path_of(stack)] += weight;
    const std::string root = without_separator(printable(group.name));
    for (const auto& [path, weight] : by_path) print(out, "[{}]{} {}\n", root, path, scale.microseconds(weight));
  }
}

}  // namespace pausestack::report
