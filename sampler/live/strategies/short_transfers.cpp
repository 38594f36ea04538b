#include "sampler/live/strategies/short_transfers.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "report/text.h"
#include "sampler/model/interrupted_call.h"
#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

// Whether the call would have waited for the rest.
bool would_have_finished(const SystemCall& call, LiveThread& thread) {
  if (call.name == "getrandom") return true;
  if (call.name == "read") {
    const std::string link = thread.probe().read_descriptor(call.integer(0));
    return link == "/dev/urandom" || link == "/dev/random" || link == "/dev/zero";
  }
  const std::string info = read_file(proc_path(thread.tid(), fmt::format("fdinfo/{}", call.integer(0)))).value_or("");
  return !info.empty() && (Fields::parse(value_of(info, "flags"), 8) & O_NONBLOCK) == 0;
}

}  // namespace

bool has_returned_from_call(Capture& capture) {
  if (!capture.stop || !capture.stop->call) return false;
  const unwind::Architecture& architecture = capture.view().architecture();
  const uint64_t pc = capture.stop->registers.general.get(architecture.program_counter).value_or(0);
  return has_returned(*capture.stop->call, pc, architecture, capture.thread->probe().memory());
}

void ShortTransfers::check(Capture& capture) {
  if (!capture.stop || !capture.stop->call) return;
  const CallExit& exit = *capture.stop->call;
  LiveThread& thread = *capture.thread;
  if (!is_short_transfer(exit, capture.view().architecture(), thread.probe().memory())) return;
  if (!has_returned_from_call(capture) || !would_have_finished(exit.call, thread)) return;
  if (count_ == 0) first_ = fmt::format("{} in thread {}", exit.call.name, thread.tid());
  ++count_;
}

void ShortTransfers::add_note(std::vector<std::string>& notes) const {
  if (count_ == 0) return;
  notes.push_back(
      fmt::format("Stops cut {} short (the first: {}), as a signal would. If the program cannot take a short count, "
                  "use --stop none.",
                  report::count_of(count_, "transfer"), first_));
}

}  // namespace pausestack::sampler
