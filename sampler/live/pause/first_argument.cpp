#include "sampler/live/pause/first_argument.h"

#include "sampler/model/interrupted_call.h"

namespace pausestack::sampler {
namespace {

// A thread that has just come back from a signal handler looks the same as one whose call we broke, but the kernel has
// the argument of sigreturn in place of the call's. So where there are handlers it has to be one that was seen before.
bool is_of_this_call(uint64_t argument, const CallExit& exit, const WaitPoint& usual, const Status& status) {
  constexpr uint64_t kCLibrarysOwn = uint64_t{3} << 31U;  // Signals 32 and 33.
  if ((status.caught_signals & ~kCLibrarysOwn) == 0) return true;
  return usual.call && usual.call->name == exit.call.name && usual.call->arguments[0] == argument;
}

}  // namespace

std::optional<CallExit> recover_first_argument(CallExit exit, Capture& capture, int signal, Tracer& tracer) {
  LiveThread& thread = *capture.thread;
  const bool is_broken = should_restart({exit.call, exit.result}, capture.sleeper.has_value());
  if (!is_broken && !is_short_transfer(exit, capture.view().architecture(), thread.probe().memory())) return exit;
  const std::optional<uint64_t> argument = tracer.last_first_argument(thread.tid());
  const std::optional<Status> status = thread.probe().read_status();
  if (!argument || !status) return exit;
  const uint64_t coming = status->deliverable_signals | (signal > 0 ? uint64_t{1} << (signal - 1) : 0);
  if ((coming & status->caught_signals) != 0) return std::nullopt;
  if (is_broken && !is_of_this_call(*argument, exit, thread.usual_wait(), *status)) return exit;
  exit.call.arguments[0] = *argument;
  exit.has_first_argument = true;
  return exit;
}

}  // namespace pausestack::sampler
