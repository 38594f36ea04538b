#include "report/wording/cure_text.h"

#include <fmt/format.h>

#include "report/knowledge/known_servers.h"
#include "report/text.h"

namespace pausestack::report {
namespace {

ServerSettings settings_of(const Evidence& evidence, const Finding& finding) {
  return settings_of_server(evidence.recording.process_of(finding.threads.front()).name);
}

// Some servers set their own limit from how many connections they are to take.
std::string_view descriptor_setting(const Evidence& evidence, const Finding& finding) {
  const std::string_view own = settings_of(evidence, finding).descriptors;
  return own.empty() ? "ulimit -n" : own;
}

std::string in_brackets(std::string_view setting) { return setting.empty() ? "" : fmt::format(" ({})", setting); }

}  // namespace

std::string cure_text(const Evidence& evidence, const Finding& finding) {
  switch (finding.cure) {
    case Cure::kOrderLocks:
      return "Take these locks in the same order in every thread, or release one before waiting for the next.";
    case Cure::kDoNotRelock:
      return "Release the lock before the call that takes it again.";
    case Cure::kKeepHandlerSimple:
      return "Only set a flag in the signal handler, or use signalfd.";
    case Cure::kDoNotReadTwice:
      return "Take the read lock only once: call a variant of the inner function that does not lock.";
    case Cure::kKeepFinalizerSimple:
      return "Take no lock in a finalizer or a signal handler, as by logging there, or make this one reentrant.";
    case Cure::kReleaseOnEveryPath:
      return "Take the lock in a block that releases it on every path, and wait for it with a timeout.";
    case Cure::kDoNotSuspendInLock:
      return "Use the event loop's own kind of lock, or release this one before the task waits.";
    case Cure::kEndTasks:
      return "Close or cancel what each of them waits for once its work is done.";
    case Cure::kReuseConnections:
      return "Share one client or transport among the requests, or close each one's connections after use.";
    case Cure::kContinue:
      return "Continue the process, with SIGCONT or from the tracer that holds it.";
    case Cure::kThaw:
      return "Thaw the cgroup.";
    case Cure::kForkBeforeThreads:
      return "Fork before any thread is started, or exec in the child.";
    case Cure::kStopThreadFirst:
      return "Tell the other thread to stop before waiting for it.";
    case Cure::kRaiseQuota:
      return "Raise the cgroup's CPU quota, or give it less to do.";
    case Cure::kWidenAffinity:
      return "Let it run on more CPUs, or move the other load off those that it has.";
    case Cure::kBlockInsteadOfSpinning:
      return "Find why the loop's condition never changes, as by an ignored error or end of input.";
    case Cure::kReduceGarbage:
      return "Allocate less, or give it a larger heap.";
    case Cure::kGrowHeap:
      return fmt::format("Raise {}, or find what keeps so much alive.",
                         std::get<found::GarbageCollection>(finding.details).runtime->heap_setting);
    case Cure::kLetLoopStop:
      return std::string(std::get<found::SlowSafepoint>(finding.details).runtime->safepoint_cure);
    case Cure::kAvoidGlobalLock:
      return std::string(
          std::get<found::GlobalLock>(finding.details).runtime->global_lock.value_or(GlobalLockFacts()).cure);
    case Cure::kMoveOffEventLoop:
      return "Use an asynchronous call there, or make this one on another thread.";
    case Cure::kComputeOffEventLoop:
      return "Make that work shorter, split it, or do it on another thread.";
    case Cure::kGrowLoopsPool:
      return std::string(std::get<found::FullPool>(finding.details).pool->cure);
    case Cure::kEndTransaction:
      return "End the transaction that holds the lock.";
    case Cure::kReleaseFile:
      return "Have the other process release its lock on the file.";
    case Cure::kBalanceTeam:
      return "Share the region's work evenly, for example with a dynamic schedule.";
    case Cure::kFreeWorkers:
      return fmt::format("Make that quicker or give it a timeout, or else add workers{}.",
                         in_brackets(settings_of(evidence, finding).workers));
    case Cure::kRelievePeer:
      return "Ask less of that process, which has no time to spare. More workers would only wait too.";
    case Cure::kShortenKeepAlive:
      return fmt::format("Close idle connections sooner{}, or add workers{}.",
                         in_brackets(settings_of(evidence, finding).keep_alive),
                         in_brackets(settings_of(evidence, finding).workers));
    case Cure::kRaiseConnectionLimit:
      return fmt::format("Raise its limit on connections{}, or close idle ones sooner.",
                         in_brackets(settings_of(evidence, finding).connections));
    case Cure::kCloseDescriptors:
      return fmt::format("Close each one that is no longer needed. If all are, raise the limit{}.",
                         in_brackets(descriptor_setting(evidence, finding)));
    case Cure::kRaiseMemoryLimit:
      return fmt::format("Raise the cgroup's {}, or have it use less memory.",
                         clip(printable(std::get<found::MemoryShortage>(finding.details).memory->setting), 32));
    case Cure::kFreePool:
      return "Hold what the pool lends for less time, and give it back on every path; or enlarge the pool.";
    case Cure::kReturnToPool:
      return "Close each result, response or transaction on every path, and before asking for another.";
    case Cure::kAvoidOomKill:
      return "If that was this worker, raise that limit or use less memory. Wait with a timeout.";
    case Cure::kDoNotPassOnLock:
      return "End the holder. If it has only inherited the lock, close that descriptor when starting it.";
    case Cure::kMendResolver:
      return "Check the name servers in /etc/resolv.conf, or cache the answers.";
    case Cure::kEndTableUse:
      return "End the open transaction that has used the table, or cancel the statement that alters it.";
    case Cure::kLimitRetries:
      return "Find why the call fails, as by a rate limit or an outage, and retry less while a client waits.";
    case Cure::kLeaveLockSooner:
      return "Do less while the lock is held, or split it.";
    case Cure::kDrainPipe:
      return "Read all that the other sends before waiting for it, or read on a thread of its own.";
    case Cure::kFeedPipe:
      return "Flush and close the end that is written to before waiting for the reader.";
    case Cure::kForkOrFeedPipe:
      return "If that thread should write, start it after the fork. If not, close the end that is written to.";
    case Cure::kReadPipe:
      return "Make the reader read on, or send the output elsewhere.";
    case Cure::kDoNotPassOnPipe:
      return "Redirect the background process's output, or stop reading once the child has ended.";
    case Cure::kWakeAllWaiters:
      return "Have whoever finishes or fails wake every waiter, or give the wait a timeout.";
    case Cure::kDoNotWaitInPool:
      return "If they wait for tasks of the same pool, none can run: give those a pool of their own.";
    case Cure::kShutDownThreads:
      return "Shut those threads down on every path, as in a finally block, or make them daemons.";
    case Cure::kRaiseDiskLimit:
      return "Raise the cgroup's limit on disk I/O, or have it read and write less.";
    case Cure::kConsumeStream:
      return "Find the stream or queue that it feeds and that nothing consumes.";
    case Cure::kCacheCode:
      return "Check that the interpreter's cache of compiled code is on, and is not full.";
    case Cure::kUntangleInitialisers:
      return "Have neither initialiser use what the other sets up, or run both before any thread starts.";
    case Cure::kAnswerPrompt:
      return "If nobody is there, it is stuck at a prompt: supply what it asks for, or turn prompts off.";
    case Cure::kDoNotCallItself:
      return "Do not call the server from inside one of its requests. More workers only put this off.";
    case Cure::kDoNotSleepInRequest:
      return fmt::format("Do not sleep in a request: if it retries, fail fast. Or add workers{}.",
                         in_brackets(settings_of(evidence, finding).workers));
    case Cure::kNoticeDeadWorker:
      return "Find why the worker died, as by an OOM kill in `dmesg`, and wait with a timeout.";
    case Cure::kMatchCollectives:
      return "Have all of them make the same collective calls, in the same order.";
    case Cure::kBufferCalls:
      return "Put a buffer in between, so that one call moves many kilobytes.";
    case Cure::kSyncLessOften:
      return "Sync once for many writes, as by one transaction for many rows.";
    case Cure::kHandleError:
      return "Remove the cause of that error, or have the loop give up or wait when it meets it.";
    case Cure::kBatchRequests:
      return "Ask for many items at once, as by a join, a batch or a pipeline.";
    case Cure::kTurnOffNagle:
      return "Set TCP_NODELAY on its sockets, or send each message in one write.";
    case Cure::kStartFewerProcesses:
      return "Run each program once for all the input, or do its work without a new process.";
    case Cure::kLimitThreads:
      return "Start no more threads than there are cores, as by OMP_NUM_THREADS=1 in each worker.";
    case Cure::kOptimise:
      return std::get<found::Unoptimised>(finding.details).is_rust ? "Build it with --release, or -O."
                                                                   : "Build it with -O2.";
    case Cure::kPadData:
      return "Give each thread's data its own cache line, as by alignas(64), or use a local copy.";
    case Cure::kReuseMemory:
      return "Reuse objects and reserve their room, copy less, or link a quicker allocator.";
    case Cure::kUnknown:
      break;
  }
  return {};
}

}  // namespace pausestack::report
