#pragma once

#include <optional>
#include <vector>

#include "report/demand/wait_graph.h"
#include "report/findings/details.h"
#include "report/findings/finding_kind.h"

namespace pausestack::report {

/// What to change. report/wording has the sentences.
enum class Cure {
  kUnknown,
  kOrderLocks,
  kDoNotRelock,
  kDoNotReadTwice,
  kKeepHandlerSimple,
  kKeepFinalizerSimple,
  kReleaseOnEveryPath,
  kDoNotSuspendInLock,
  kEndTasks,
  kReuseConnections,
  kContinue,
  kThaw,
  kForkBeforeThreads,
  kStopThreadFirst,
  kRaiseQuota,
  kWidenAffinity,
  kBlockInsteadOfSpinning,
  kReduceGarbage,
  kGrowHeap,
  kLetLoopStop,
  kAvoidGlobalLock,
  kMoveOffEventLoop,
  kComputeOffEventLoop,
  kGrowLoopsPool,
  kEndTransaction,
  kReleaseFile,
  kDoNotPassOnLock,
  kBalanceTeam,
  kFreeWorkers,
  kRelievePeer,
  kShortenKeepAlive,
  kRaiseConnectionLimit,
  kCloseDescriptors,
  kRaiseMemoryLimit,
  kFreePool,
  kReturnToPool,
  kMendResolver,
  kEndTableUse,
  kLimitRetries,
  kLeaveLockSooner,
  kDrainPipe,
  kFeedPipe,
  kForkOrFeedPipe,
  kReadPipe,
  kDoNotPassOnPipe,
  kWakeAllWaiters,
  kDoNotWaitInPool,
  kShutDownThreads,
  kAnswerPrompt,
  kRaiseDiskLimit,
  kConsumeStream,
  kCacheCode,
  kUntangleInitialisers,
  kDoNotCallItself,
  kDoNotSleepInRequest,
  kNoticeDeadWorker,
  kAvoidOomKill,
  kMatchCollectives,
  kBufferCalls,
  kSyncLessOften,
  kHandleError,
  kBatchRequests,
  kTurnOffNagle,
  kStartFewerProcesses,
  kLimitThreads,
  kOptimise,
  kPadData,
  kReuseMemory,
};

/// The side of a thread's time that a finding is about.
enum class Aspect {
  kCode,       ///< Which code it runs.
  kProcessor,  ///< What else takes its running time: a queue, a quota, the kernel.
  kWait,       ///< Waits that end.
  kHang,       ///< A wait that does not.
  kHandOver,   ///< Waiting for the child, the input or the pipeline's stage that has the work.
  kStall,
  kTasks,
  kTaskTime,  ///< Where its process's tasks spend their time.
  kCycle,
};

/// Some sides of some threads' time.
struct Scope {
  std::vector<Id> threads;
  std::vector<Aspect> aspects;
};

/// All that a thread does by itself, when something keeps it from going on.
inline const std::vector<Aspect> kOwnAspects = {Aspect::kCode, Aspect::kProcessor, Aspect::kWait,
                                                Aspect::kHang, Aspect::kHandOver,  Aspect::kStall};

/// A limit that makes a wait or some work hold up others.
enum class Limit { kAbsent, kWorkers, kPool };

/// One reading of the evidence. It has no prose: report/wording puts it into words.
struct Finding {
  found::Details details;
  FindingKind kind;
  Aspect aspect;
  std::vector<Id> threads;       ///< Empty only if it is about `tasks` alone.
  std::optional<double> weight;  ///< The threads' time that it accounts for. Nothing if samples cannot measure that.
  std::optional<Stay> typical;   ///< A stay with the stack that it is about.
  Cure cure = Cure::kUnknown;
  std::vector<int> other_pids;     ///< Of processes that it names beside those of `threads`.
  std::vector<const Task*> tasks;  ///< One of each group of tasks that it is about.
  /// What follows from it. A later finding that lies within this would say nothing new.
  std::vector<Scope> explains;
  Limit limit = Limit::kAbsent;
  /// If it is what holds up the target's clients: the hops of the evidence's route that lead to it, and those that
  /// follow it.
  std::span<const Hop> lead_in, beyond;

  // The diagnosis works these out from the above, for the findings that are shown. A rule that has no typical stay
  // gives the chain itself.
  std::optional<double> share;  ///< Of the time in which the target had work.
  Id stack = kNone;
  Id process = kNone;  ///< That the stack is of.
  Chain chain;

  [[nodiscard]] std::string_view rule() const {
    if (limit != Limit::kAbsent) return limit == Limit::kPool ? "pool" : found::NotAccepting::kRule;
    return std::visit([](const auto& what) { return what.kRule; }, details);
  }
  template <typename What>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<What>(details);
  }
};

using Findings = std::vector<Finding>;

}  // namespace pausestack::report
