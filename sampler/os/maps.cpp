#include "sampler/os/maps.h"

#include "sampler/os/fields.h"

namespace pausestack::sampler {

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  for_each_line(text, [&](std::string_view line) {
    constexpr std::string_view kDeleted = " (deleted)";
    Fields fields(line);
    const std::string_view range = fields.word();
    const std::string_view access = fields.word();
    Mapping mapping{
        .start = Fields::parse(range, 16), .end = Fields::parse(after(range, '-'), 16), .offset = fields.number(16)};
    const std::string_view device = fields.word();
    mapping.device = Fields::parse(device, 16) << 32U | Fields::parse(after(device, ':'), 16);
    mapping.inode = fields.number();
    std::string_view path = fields.rest();
    if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
    mapping.path = path;
    if (access.size() < 3 || mapping.start >= mapping.end) return;
    mapping.readable = access[0] == 'r';
    mapping.writable = access[1] == 'w';
    mapping.executable = access[2] == 'x';
    while (!mappings.empty() && mappings.back().end > mapping.start) mappings.pop_back();
    mappings.push_back(std::move(mapping));
  });
  return mappings;
}

}  // namespace pausestack::sampler
