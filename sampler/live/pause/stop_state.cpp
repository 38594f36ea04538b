#include "sampler/live/pause/stop_state.h"

namespace pausestack::sampler {
namespace {

StopStep step_untouched(StopEvent event) {
  // clang-format off
  switch (event) {
    case StopEvent::kSeized:          return {StopState::kRequested, StopAction::kInterrupt};
    case StopEvent::kSeizedStranger:  return {StopState::kGone, StopAction::kAbandon};
    case StopEvent::kRefusedAsTraced: return {StopState::kTracedByAnother};
    case StopEvent::kRefusedAsDenied: return {StopState::kDenied};
    case StopEvent::kVanished:        return {StopState::kGone};
    default:                          return {StopState::kUntouched};
  }
  // clang-format on
}

// A thread may stop just as it is given up on, in a call that then needs restarting. Hence the last poll.
StopStep step_awaited(StopState state, StopEvent event) {
  if (state == StopState::kOverdue && event == StopEvent::kNotStopped)
    return {StopState::kGivenUp, StopAction::kAbandon};
  // clang-format off
  switch (event) {
    case StopEvent::kStopped:             return {StopState::kHeld};
    case StopEvent::kStoppedInBrokenCall: return {StopState::kHeld, StopAction::kRestartCall};
    case StopEvent::kJobControlStop:      return {StopState::kStoppedByJobControl};
    case StopEvent::kVanished:            return {StopState::kGone, StopAction::kAbandon};
    case StopEvent::kPatienceOver:        return {StopState::kOverdue, StopAction::kPoll};
    default:                              return {state};
  }
  // clang-format on
}

}  // namespace

StopStep step(StopState state, StopEvent event) {
  if (state == StopState::kUntouched) return step_untouched(event);
  if (is_awaited(state)) return step_awaited(state, event);
  if (is_held(state) && event == StopEvent::kFinished) return {StopState::kReleased, StopAction::kDetach};
  return {state};
}

}  // namespace pausestack::sampler
