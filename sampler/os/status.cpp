#include "sampler/os/status.h"

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

Status parse_status(std::string_view text) {
  const auto effective = [text](std::string_view key) {
    return Fields(after(value_of(text, key), '\t')).number<uint32_t>();
  };
  const auto bits = [text](std::string_view key) { return Fields::parse(value_of(text, key), 16); };
  const std::string_view ids = value_of(text, "NSpid");
  const std::string_view groups = value_of(text, "NSpgid");
  return {.pid = Fields::parse<pid_t>(value_of(text, "Tgid")),
          .tracer = Fields::parse<pid_t>(value_of(text, "TracerPid")),
          .uid = effective("Uid"),
          .gid = effective("Gid"),
          .inner_tid = Fields::parse<pid_t>(ids.empty() ? value_of(text, "Pid") : ids.substr(ids.rfind('\t') + 1)),
          .inner_group = Fields::parse<pid_t>(groups.substr(groups.rfind('\t') + 1)),
          .has_inner_ids = ids.find('\t') != std::string_view::npos,
          .has_call_filter = value_of(text, "Seccomp") == "2",
          .capabilities = bits("CapEff"),
          .voluntary_switches = Fields::parse(value_of(text, "voluntary_ctxt_switches")),
          .involuntary_switches = Fields::parse(value_of(text, "nonvoluntary_ctxt_switches")),
          .caught_signals = bits("SigCgt"),
          .deliverable_signals = (bits("SigPnd") | bits("ShdPnd")) & ~bits("SigBlk")};
}

std::optional<Status> read_status(pid_t tid) {
  const std::optional<std::string> text = read_file(proc_path(tid, "status"));
  return text ? std::optional(parse_status(*text)) : std::nullopt;
}

}  // namespace pausestack::sampler
