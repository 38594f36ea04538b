#pragma once

#include <optional>
#include <string>
#include <variant>

#include "report/demand/enclosure.h"
#include "report/demand/route.h"
#include "report/findings/work.h"
#include "report/waits/task_cycles.h"

// What each rule finds, beyond what all findings have. `kRule` is the name that the JSON gives it, which scripts depend
// on. Pointers lead into the `Evidence` or the recording.
namespace pausestack::report::found {

// Nothing will go on.

struct Crashed {
  static constexpr std::string_view kRule = "crash";
  const Crash* crash;
};

struct Cycle {
  static constexpr std::string_view kRule = "cycle";
  const Deadlock* first;
  size_t cycles, threads_behind;
};

struct SuspectedCycle {
  static constexpr std::string_view kRule = "suspected_cycle";
  const Deadlock* suspected;
  bool is_throughout;
};

struct CycleOfTasks {
  static constexpr std::string_view kRule = "task_cycle";
  TaskCycle cycle;
  const Task* writer;  ///< Set if one task reads twice, and this one has asked to write in between.
};

struct Stopped {
  static constexpr std::string_view kRule = "stopped";
  const Survey* freezing = nullptr;  ///< Set if its cgroup is frozen.
  const Owner* tracer = nullptr;     ///< Set if a tracer holds it. With neither, a signal has stopped it.
  std::vector<Id> waiting_processes;
};

struct LostInFork {
  static constexpr std::string_view kRule = "lost_in_fork";
  const WaitTotal* total;
  std::optional<Stay> left_behind;  ///< One of its parent's threads that it has none like.
};

struct StuckEnding {
  static constexpr std::string_view kRule = "stuck_ending";
  WaitTotal total;
  bool is_exit;                ///< Else it is in a destructor.
  std::vector<Stay> suspects;  ///< The threads that it may be waiting for, in case the wait names none.
};

/// A process waits for another, which waits for it on a pipe.
struct PipeCycle {
  static constexpr std::string_view kRule = "pipe_cycle";
  Stay first, second;
  std::optional<Stay> left_behind;  ///< Set if the second is a fork that lacks this thread of the first.
};

/// A worker that seems to have ended before its time.
struct LostWorker {
  int pid = 0;
  std::optional<uint32_t> status;  ///< Set if that process has died. Otherwise it is the one that has replaced it,
  Duration lateness{};             ///< and has started so much later
  size_t peers = 0;                ///< than so many others.
};

struct Nobody {
  static constexpr std::string_view kRule = "nobody_to_wake";
  std::optional<Stay> main;    ///< Nothing if the main task is on no thread.
  std::optional<Stay> joined;  ///< The last of the threads that it waits to join.
  Enclosure enclosure;
  const TaskGroup* main_task = nullptr;
  const TaskGroup* tasks = nullptr;  ///< Those that should have ended the wait.
  std::vector<Stay> starved_pool;    ///< All the workers of a pool, if each waits for a future.
  std::optional<LostWorker> lost;
  const MemoryLimit* killing_limit = nullptr;  ///< Set if that worker may have been killed there, as some process was.
  bool is_proven = false;                      ///< Not even a timer or a signal could end it.
  bool listens = false;                        ///< It may be a server with no client, and no job.
  bool has_main_ended = false;  ///< Its main function has, and the runtime waits for the other threads before it exits.
};

/// Ranks or threads that stayed in calls which end only when the others make them too.
struct Rendezvous {
  static constexpr std::string_view kRule = "rendezvous";
  struct Camp {
    std::vector<Id> threads;
    Id call, caller;  ///< Frames.
    Stay typical;
  };
  std::vector<Camp> camps;     ///< The smallest first.
  std::vector<Id> stragglers;  ///< Those that never came.
  std::optional<Work> their_work;
};

// A limit is reached.

struct DescriptorLimit {
  static constexpr std::string_view kRule = "descriptor_limit";
  const Survey* survey;
  bool is_reached;
  std::optional<Work> work;  ///< A loop that tries again may be all that it does.
};

struct MemoryShortage {
  static constexpr std::string_view kRule = "memory_limit";
  const MemoryLimit* memory;
  double major_faults;  ///< A second.
};

/// Connections queue while the server's workers have nothing to do.
struct NotAccepting {
  static constexpr std::string_view kRule = "accept_queue";
  const Server* server;
  const WaitTotal* kept_alive;  ///< Set if each worker waits for a client of its own.
};

/// A runtime stops all its threads, as for a collection, and has to wait for one that does not look up from its loop.
struct SlowSafepoint {
  static constexpr std::string_view kRule = "safepoint";
  const RuntimeFacts* runtime;
  Id laggard;
  double share;  ///< Of the recording.
  Duration longest;
  std::optional<Work> work;  ///< The laggard's.
};

/// Every thread of an event loop's pool is busy, and more jobs wait for them.
struct FullPool {
  static constexpr std::string_view kRule = "thread_pool";
  const PoolFacts* pool;
  double busy_part;
  uint32_t most_queued;
  // What takes most of their time: a wait, or else a job.
  const WaitTotal* wait;
  LibraryCost job;
};

// Where running time goes.

struct Throttled {
  static constexpr std::string_view kRule = "cpu_quota";
  const Cgroup* cgroup;
};

struct Queued {
  static constexpr std::string_view kRule = "run_queue";
  const Survey* survey;
  double part;  ///< Of the time in which it was ready to run.
  bool is_pinned, crowds_itself;
  bool is_lasting;        ///< The crowd is not just what one glimpse happened to see.
  bool may_be_own_steps;  ///< Its own short-lived processes, or its hand-overs of work, may be the cause.
  const Owner* rival;     ///< Null if none was seen.
  /// If it crowds itself: the part of its running time in which threads only spun for each other, and a frame of the
  /// library that they did so in. That is kNone if there is none.
  double spinning_part = 0;
  Id spinner = kNone;
};

struct Spinning {
  static constexpr std::string_view kRule = "spin";
  Id frame;
  Id call = kNone;                    ///< A library's function that has much of the time.
  const FileOffset* ended = nullptr;  ///< The only file that it reads, if it is at the end of that.
};

struct KernelTime {
  static constexpr std::string_view kRule = "kernel_time";
  KernelWork kernel;
  Rates rates;
  std::optional<Work> work;
};

struct HotCode {
  static constexpr std::string_view kRule = "hot_code";
  double running_weight;
  bool was_held_back;  ///< For much of that time it only wanted to run.
  std::optional<Work> work;
  Rates rates;  ///< Set if it reads or writes enough to be a large part of the work.
};

struct GarbageCollection {
  static constexpr std::string_view kRule = "garbage_collection";
  Id process;
  double part;                  ///< Of that process's running time.
  const RuntimeFacts* runtime;  ///< Null if unknown.
  uint64_t heap_limit = 0;      ///< These are in bytes, and 0 if unknown.
  uint64_t least_used = 0, most_used = 0;
};

// The same work could be done in less time.

struct TinyCalls {
  static constexpr std::string_view kRule = "tiny_calls";
  const CallTotal* total;
  std::optional<Work> work;
  bool is_all_kernel_time;  ///< The finding's weight is that, as too few samples fell in calls.
};

struct FailingCalls {
  static constexpr std::string_view kRule = "failing_calls";
  const CallTotal* total;
  std::optional<Work> work;
  bool is_spinning;
  bool is_all_kernel_time;
};

struct FrequentSyncs {
  static constexpr std::string_view kRule = "frequent_syncs";
  const CallTotal* total;
  Rates rates;
};

struct RoundTrips {
  static constexpr std::string_view kRule = "round_trips";
  const Peer* peer;
  double per_second, mean_bytes;
  std::optional<double> per_request;  ///< An estimate. Nothing for a job.
};

struct Nagle {
  static constexpr std::string_view kRule = "nagle";
  double connections;  ///< That were held up, as a mean.
};

struct ProcessStarts {
  static constexpr std::string_view kRule = "process_starts";
  double per_second;
  bool is_upper_bound;
  /// The commonest first, with how many a second. Those are 0 beside an upper bound.
  std::vector<std::pair<std::string_view, double>> programs;
};

struct Allocation {
  static constexpr std::string_view kRule = "allocation";
  double part;  ///< Of the running time.
  size_t lines;
  Id costliest_line, allocator;  ///< Frames.
  double costliest_part;         ///< Of the running time.
};

struct Unoptimised {
  static constexpr std::string_view kRule = "unoptimised_build";
  Id module;
  bool is_rust;
  double part, helpers_part;  ///< Of the running time: in such code, and in its library's small functions.
  std::optional<Work> work;   ///< Set if the build matters more than any line.
};

struct FalseSharing {
  static constexpr std::string_view kRule = "false_sharing";
  const Operation *first, *second;  ///< Stores of two threads.
  Id frame;
};

// Waits.

struct HeldUp {
  static constexpr std::string_view kRule = "wait";
  WaitTotal total;
  bool is_in_request;
  bool is_followed;  ///< Its owner was sampled.
  /// Whoever has to answer is not just slow: a service, a database's lock, or a peer that does nothing.
  bool is_unanswered;
  bool may_be_long_poll = false;
  const DiskLimit* disk_limit = nullptr;  ///< What it waits for the disk under.
  const Hop* call_to_itself = nullptr;    ///< Where its server waits for an answer of its own.
  // These are for a lock that no thread was seen to hold.
  bool lacks_holder = false;
  bool are_sharers_in_sight = false;  ///< It is in shared memory, and the waiter's whole family was sampled.
  const Task* holder_task = nullptr;
  std::optional<LostWorker> lost;
};

struct MajorFaults {
  static constexpr std::string_view kRule = "major_faults";
  WaitTotal total;
  double per_second;
};

struct GlobalLock {
  static constexpr std::string_view kRule = "global_lock";
  const WaitTotal* total;
  const RuntimeFacts* runtime;
  Id only_holder;  ///< kNone if it changed hands.
};

struct SlowPeer {
  static constexpr std::string_view kRule = "slow_peer";
  const Server* server;
  const TaskGroup* tasks;  ///< Those that have asked. Null if unknown.
};

struct InputWait {
  static constexpr std::string_view kRule = "input";
  const WaitTotal* total;
};

struct TaskPileup {
  static constexpr std::string_view kRule = "task_pileup";
  const TaskGroup* largest;
  size_t tasks, groups;
  const Task* holder;  ///< Null if unknown.
};

/// Thousands of tasks from one place that wait, each for something of its own, and that no client needs.
struct TaskLeak {
  static constexpr std::string_view kRule = "task_leak";
  const TaskGroup* group;
  const Peer* peer = nullptr;       ///< Set if it has about as many idle connections to that.
  uint32_t closed_connections = 0;  ///< The same, for those that the other end has closed.
  double growth = 0;                ///< Tasks a second, in the whole process. 0 unless that was steady.
};

/// Where the tasks that handle requests, or do a job's work, spend most of their time.
struct RequestWait {
  static constexpr std::string_view kRule = "request_wait";
  const TaskShares* shares;
  const TaskPlace* place;  ///< The heaviest of those at its line.
  double tasks;            ///< At that line.
  bool is_server;
};

/// Threads that sleep for a set time, and how often they wake.
struct Sleeps {
  const WaitTotal* total;
  double per_second = 0;
  bool is_lower_bound = false;
  bool is_repeated_command = false;  ///< A script sleeps in a new process each time.
};

struct RetryLoop {
  static constexpr std::string_view kRule = "retry_loop";
  Sleeps sleeps;
  const LockedFile* file;  ///< Null if it is connections that fail.
  double failures_per_second;
};

struct Sleeping {
  static constexpr std::string_view kRule = "sleep";
  enum class Pattern { kWithinWork, kLoop, kProbableLoop, kOneSleep };
  Sleeps sleeps;
  Pattern pattern;
};

// How work is spread.

struct Stalling {
  static constexpr std::string_view kRule = "stall";
  const Stall* longest;
  size_t count;
};

struct Barrier {
  static constexpr std::string_view kRule = "barrier";
  std::vector<Id> frames;  ///< Of the work that the team waits for.
  bool is_serial;
};

/// A script that goes from one command to the next.
struct Commands {
  static constexpr std::string_view kRule = "commands";
  struct Line {
    Id stack;     ///< A typical one.
    double part;  ///< Of the script's time.
  };
  std::vector<Line> lines;  ///< The longest first.
  double part;              ///< In all of them.
};

struct Build {
  static constexpr std::string_view kRule = "build";
  struct Step {
    Id process;
    Duration time;
  };
  std::vector<Step> longest;
  std::string main_program;
  double main_part;  ///< Of all processes' running time.
  double cores_in_use;
};

struct SlowStage {
  static constexpr std::string_view kRule = "slow_stage";
  Id process;
  size_t waiting_stages;
  double working;  ///< Its share of the time.
  std::optional<Work> work;
};

struct Outlier {
  static constexpr std::string_view kRule = "outlier";
  bool is_process;
  size_t peers;
  double working, peers_working;  ///< Mean shares of the time.
  std::optional<Work> work;
};

// No cause was found.

struct Exited {
  static constexpr std::string_view kRule = "exited";
};

struct UnansweredClients {
  static constexpr std::string_view kRule = "unanswered_clients";
  const Server* server;
};

struct Idle {
  static constexpr std::string_view kRule = "idle";
  const WaitTotal* total;
  bool is_server;
  std::string address;  ///< The first that it listens on, if any.
  uint32_t clients;
  double working = 0;        ///< The mean number of threads that ran.
  std::optional<Work> work;  ///< The little that it did.
};

/// Its threads wait for work, but we could not see whether any work waits for them.
struct UnprovenIdle {
  static constexpr std::string_view kRule = "unproven_idle";
  enum class Gap { kCoreFile, kHiddenSockets, kNoSurvey };
  Gap gap;
  const WaitTotal* total;  ///< Either this
  const TaskGroup* tasks;  ///< or this is set.
};

struct QuietTasks {
  static constexpr std::string_view kRule = "quiet_tasks";
  const TaskGroup* group;
};

struct Unexplained {
  static constexpr std::string_view kRule = "unexplained";
  const WaitTotal* total;        ///< Null if no thread waited.
  const RuntimeFacts* runtime;   ///< Null if unknown.
  const Peer* unread = nullptr;  ///< Set if it has stopped reading what that has sent.
};

using Details =
    std::variant<Crashed, Cycle, SuspectedCycle, CycleOfTasks, Stopped, LostInFork, StuckEnding, PipeCycle, Nobody,
                 Rendezvous, DescriptorLimit, MemoryShortage, NotAccepting, SlowSafepoint, FullPool, Throttled, Queued,
                 Spinning, KernelTime, HotCode, GarbageCollection, TinyCalls, FailingCalls, FrequentSyncs, RoundTrips,
                 Nagle, ProcessStarts, Allocation, Unoptimised, FalseSharing, HeldUp, MajorFaults, GlobalLock, SlowPeer,
                 InputWait, TaskPileup, TaskLeak, RequestWait, RetryLoop, Sleeping, Stalling, Barrier, Commands, Build,
                 SlowStage, Outlier, Exited, UnansweredClients, Idle, UnprovenIdle, QuietTasks, Unexplained>;

}  // namespace pausestack::report::found
