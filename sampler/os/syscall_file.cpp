#include "sampler/os/syscall_file.h"

#include "sampler/os/fields.h"

namespace pausestack::sampler {

std::optional<WaitPoint> parse_syscall_file(std::string_view text, const unwind::Architecture& architecture) {
  if (text.empty() || text.starts_with("running")) return std::nullopt;
  Fields fields(text);
  WaitPoint point;
  if (const auto number = fields.number<int64_t>(); number >= 0) {
    point.call = {system_call_name(architecture, number)};
    if (point.call->name != "restart_syscall") point.number = number;
    for (uint64_t& argument : point.call->arguments) argument = architecture.truncate(fields.number(16));
  }
  point.sp = fields.number(16);
  point.pc = fields.number(16);
  return point;
}

}  // namespace pausestack::sampler
