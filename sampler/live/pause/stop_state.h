#pragma once

namespace pausestack::sampler {

// A thread's state within one pause, from the request to stop until it is let go. docs/architecture.md has the diagram.

enum class StopState {
  kUntouched,
  kRequested,
  kOverdue,  ///< It is about to be given up on, and gets one last poll.
  kHeld,
  kStoppedByJobControl,  ///< Held too, but it stays stopped when it is let go.
  // It ends in one of these.
  kReleased,
  kGivenUp,
  kTracedByAnother,
  kDenied,
  kGone,
};

enum class StopEvent {
  kSeized,
  kSeizedStranger,  ///< Its id has been given to another thread.
  kRefusedAsTraced,
  kRefusedAsDenied,
  kVanished,
  kNotStopped,
  kStopped,
  kStoppedInBrokenCall,  ///< The stop has ended a call that can be made again.
  kJobControlStop,
  kPatienceOver,
  kFinished,  ///< It has been copied, or the pause ends without it.
};

enum class StopAction {
  kNone,
  kInterrupt,
  kPoll,
  kRestartCall,
  kDetach,
  kAbandon,  ///< It is seized and cannot be detached.
};

struct StopStep {
  StopState state;
  StopAction action = StopAction::kNone;

  bool operator==(const StopStep&) const = default;
};

/// An event that cannot come in a state leaves it as it is.
StopStep step(StopState state, StopEvent event);

inline bool is_awaited(StopState state) { return state == StopState::kRequested || state == StopState::kOverdue; }
inline bool is_held(StopState state) { return state == StopState::kHeld || state == StopState::kStoppedByJobControl; }

}  // namespace pausestack::sampler
