#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "report/recording/readings.h"
#include "report/recording/sample.h"

namespace pausestack::report {

/// kUnknown stands for a word that a later release has added to the format.
enum class TaskKind : uint8_t { kGoroutine, kAsyncio, kUnknown };
inline constexpr std::array<std::string_view, 3> kTaskKindNames = {"goroutine", "asyncio", "unknown"};

inline std::string_view name_of(TaskKind kind) { return kTaskKindNames.at(static_cast<size_t>(kind)); }

inline constexpr std::string_view kTaskRunning = "running";
inline constexpr std::string_view kTaskRunnable = "runnable";
inline constexpr std::string_view kTaskWaiting = "waiting";

/// A goroutine or an asyncio task, at one moment.
struct Task {
  Id process = kNone;
  uint64_t id = 0;
  TaskKind kind = TaskKind::kGoroutine;
  std::string name;
  std::string state;  ///< One of the words above, or Go's own reason for a wait.
  Id stack = kNone;
  End end = End::kComplete;
  Id wait = kNone;
  Id creator = kNone;  ///< The frame of its `go` statement.
  int tid = 0;         ///< Of the thread that it is on.
  Duration waited{};   ///< Go's estimate of how long it has been waiting, which is high by up to one collection.
  Duration time{};     ///< Since the run began. The same for all that were listed together.
};

}  // namespace pausestack::report
