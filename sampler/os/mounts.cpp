#include "sampler/os/mounts.h"

#include "sampler/os/fields.h"

namespace pausestack::sampler {
namespace {

// The kernel writes blanks and backslashes as three octal digits.
std::string unescaped(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    const bool is_escape = field[at] == '\\' && at + 3 < field.size();
    text += is_escape ? static_cast<char>(Fields::parse<uint8_t>(field.substr(at + 1, 3), 8)) : field[at];
    at += is_escape ? 3 : 0;
  }
  return text;
}

}  // namespace

std::vector<Mount> parse_mounts(std::string_view text) {
  std::vector<Mount> mounts;
  for_each_line(text, [&](std::string_view line) {
    Fields file_system(line.substr(std::min(line.find(" - "), line.size())));
    file_system.skip(1);
    const std::string_view type = file_system.word();
    if (type.empty()) return;
    Fields mount(line);
    mount.skip(2);
    const std::string_view device = mount.word();
    mount.skip(1);
    mounts.push_back({Fields::parse(device) << 32U | Fields::parse(after(device, ':')), unescaped(mount.word()),
                      std::string(type), unescaped(file_system.word())});
  });
  return mounts;
}

}  // namespace pausestack::sampler
