#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "report/recording/sample.h"

// What the kernel says of a target beside its stacks. Times count from the start of the run.
namespace pausestack::report {

using Duration = std::chrono::nanoseconds;

/// The kernel keeps the ages of connections in ticks of up to this.
inline constexpr Duration kLongestTick = std::chrono::milliseconds(10);
/// An answer within this time is quick for a network, and is only a few ticks.
inline constexpr Duration kSlowAnswer = std::chrono::milliseconds(30);

/// A thread's totals since it started.
struct Counters {
  Id thread = kNone;
  Duration time{};
  Duration user{}, kernel{};  ///< In steps of a clock tick.
  /// On a processor, and ready to run without one. Nothing if the kernel keeps no such account.
  std::optional<Duration> run, queued;
  uint64_t minor_faults = 0, major_faults = 0;
  uint64_t switches = 0;           ///< How often it was given a processor.
  uint64_t reads = 0, writes = 0;  ///< Calls of those families, on any descriptor.
  uint64_t bytes_read = 0, bytes_written = 0;
};

/// A cgroup that limits processor time.
struct Cgroup {
  std::string path;
  Duration quota{}, period{};
  Id parent = kNone;  ///< The nearest ancestor that has a limit too.
  Id run = 0;

  auto operator<=>(const Cgroup&) const = default;
};

struct Throttling {
  Id cgroup = kNone;
  Duration time{};
  Duration total{};  ///< Added up over the processors.
};

inline bool is_unix_address(std::string_view address) {
  return address.starts_with('@') || address.starts_with('/') || address.find(':') == std::string_view::npos;
}

/// The connections that a process has made to one address.
struct Peer {
  std::string address;
  uint32_t connections = 0;
  uint32_t unanswered = 0;  ///< Those that have sent something, and have received nothing since.
  Duration oldest{};        ///< The longest that one of those has waited.
  Owner process;            ///< At the far end of such a one. Its pid is 0 if that is unknown.
  uint32_t unaccepted = 0;  ///< Those that a listener on this machine has yet to accept.
  /// Since the survey before, on TCP connections that are still open: messages that had an answer, and bytes both ways.
  uint64_t exchanges = 0, bytes = 0;
  uint64_t unread_bytes = 0;  ///< What has come in on TCP connections, and has not been read.
  /// The processes of this machine that listen there. The sampler follows them, and does not save the list.
  std::vector<int> servers;

  /// The kernel does not say who has sent last on such a connection, or when.
  [[nodiscard]] bool is_unix() const { return is_unix_address(address); }
};

/// An address that a process listens on. The figures are of all the processes that share it.
struct Listening {
  std::string address;
  Backlog backlog;
  // The kernel gives these two for TCP alone.
  Duration oldest_queued{};
  uint32_t waiting_clients = 0;
};

/// A process's table of descriptors.
struct Descriptors {
  uint32_t open = 0;
  uint32_t limit = 0;  ///< 0 if unknown.
  uint32_t sockets = 0;
  /// What most of the others are: "pipe", "anon_inode:[eventfd]", a file, or a folder with a slash at its end. It is
  /// given only if the table is at least half full.
  std::string commonest;
  uint32_t commonest_count = 0;
};

/// The cgroup whose limit on memory a process is nearest to. Sizes are in bytes.
struct MemoryLimit {
  std::string cgroup;
  std::string setting;  ///< The file that has the limit, such as "memory.max".
  uint64_t limit = 0, used = 0;
  uint64_t hits = 0;   ///< How often so far the limit has forced reclaim.
  uint64_t kills = 0;  ///< The processes that the kernel has killed in it so far, for lack of memory.
  // These are read only when it is nearly full.
  uint64_t file = 0, anonymous = 0;
  uint64_t refaults = 0;  ///< Pages so far that were read again soon after they had been reclaimed.
};

/// A cgroup's limit on the bytes or requests a second that go to a disk.
struct DiskLimit {
  std::string cgroup;
  std::string setting;  ///< The file that has it, such as "io.max".
  std::string value;    ///< That file's first line, which starts with the device's numbers.
};

/// The heap that a runtime collects. Sizes are in bytes.
struct HeapUse {
  uint64_t used = 0;  ///< 0 if unknown.
  uint64_t limit = 0;
};

/// The handles of one kind that keep an event loop from ending.
struct LoopHandles {
  enum class Kind {
    kListener,
    kConnection,
    kChild,
    kTimer,
    kPort,
    kWatcher,
    kPipe,
    kTerminal,
    kDatagramSocket,
    kOther
  };
  static constexpr std::array<std::string_view, 10> kNames = {"listener", "connection", "child",    "timer", "port",
                                                              "watcher",  "pipe",       "terminal", "udp",   "other"};
  Kind kind = Kind::kOther;
  uint32_t count = 0;
  // Of the first of them.
  std::string name;
  Owner process;
};

/// The event loop of a process's main thread.
struct EventLoop {
  uint32_t requests = 0;  ///< Those that it has begun and not seen the end of: writes, connects, and jobs for its pool.
  std::vector<LoopHandles> handles;
  bool has_unknown_handles = false;
};

/// A child that has ended, and that its parent has not waited for.
struct DeadChild {
  int pid = 0;
  uint32_t status = 0;  ///< As waitpid would give it.
};

/// A file that a process has open, and that another has locked.
struct LockedFile {
  std::string path;
  Owner holder;
};

/// How far a process has come in a file that it has open for reading, or has mapped.
struct FileOffset {
  std::string path;
  uint64_t offset = 0;
  uint64_t size = 0;  ///< 0 if unknown.
};

/// The processes that one has started, itself or through others, since the count began.
struct Starts {
  struct Program {
    std::string name;
    uint64_t count = 0;
  };
  uint64_t count = 0;
  bool is_machine_wide = false;   ///< Only the whole machine's count was to be had, which includes threads.
  std::vector<Program> programs;  ///< The commonest that they have run.
};

/// A process's surroundings at one moment.
struct Survey {
  Id process = kNone;
  Duration time{};
  std::string command;  ///< Servers rewrite theirs to say what they are doing.
  std::string frozen;   ///< The cgroup, if it is frozen.
  std::string freezer;  ///< The file that thaws that.
  Owner tracer;         ///< Its pid is 0 if there is none.

  std::string cpus;  ///< Those that it may run on: "0-3".
  uint32_t cpu_count = 0, host_cpus = 0;
  uint32_t niceness = 0;  ///< If it is above 0.
  /// The threads of other processes that wanted those processors, and a process of each program that had most. They
  /// are looked for only once the process has had to queue.
  uint32_t rival_threads = 0;
  std::vector<Owner> rivals;
  uint32_t sampler_load = 0;  ///< What pausestack itself has lately used, in thousandths of a core.

  Duration started{};           ///< When the process did, since the machine's boot. 0 if unknown.
  uint64_t caught_signals = 0;  ///< Those that it has handlers for. Signal n is bit n - 1.
  bool is_worker = false;       ///< Its parent runs the same program.
  uint32_t children = 0;        ///< Those of its main thread, dead or alive.
  std::vector<DeadChild> dead_children;
  Descriptors descriptors;
  std::optional<MemoryLimit> memory;
  std::optional<DiskLimit> disk;  ///< Looked for only once the process has been seen to wait for a disk.
  std::optional<HeapUse> heap;
  std::optional<EventLoop> loop;

  bool has_hidden_sockets = false;   ///< It has sockets, and the kernel would not tell us of them.
  std::vector<Listening> listening;  ///< Those with connections in their queues first.
  uint32_t clients = 0;              ///< Connections that it has accepted, and that the client has not closed.
  uint32_t unix_clients = 0;         ///< Those of them of which the kernel does not say whether they wait.
  uint32_t waiting_clients = 0;      ///< Those that have sent something, and have had no answer.
  uint32_t unread_clients = 0;       ///< Those of the waiting ones whose request it has not read.
  Duration oldest_client{};
  Duration oldest_unread{}, oldest_read{};  ///< The same, among the requests that it has not read, and has.
  uint32_t closed_connections = 0;          ///< In CLOSE_WAIT: the other end has closed them, and it has not.
  uint32_t abandoned_requests = 0;          ///< Those of them that a client has closed without its answer.
  uint32_t held_by_nagle = 0;  ///< Connections that keep a short message back until the one before is acknowledged.
  std::vector<Peer> peers;     ///< Those with the most unanswered connections first.
  std::optional<uint64_t> failed_connects;  ///< So far, by TCP, in its whole network namespace.

  std::vector<LockedFile> locked_files;  ///< Looked for only once the process has been seen to sleep for a set time.

  std::vector<FileOffset> files;  ///< Not looked for in a server.
  std::optional<Starts> starts;   ///< Counted only once it has been seen to reap a child.
  uint64_t reaped_faults = 0;     ///< Its children's page faults, by which the sampler sees that. They are not saved.

  /// A server may send logs or heartbeats and expect no answer, so it is held up only if its own clients are.
  [[nodiscard]] bool may_be_held_up_by(const Peer& peer) const {
    if (peer.is_unix()) return peer.unaccepted > 0 || oldest_client >= kSlowAnswer;
    return peer.unanswered > 0 && peer.oldest >= kSlowAnswer &&
           (listening.empty() || waiting_clients + unix_clients > 0);
  }
};

/// Where one process's tasks of one kind were at one moment, by a random draw from them.
struct TaskSample {
  /// Those that were drawn and did the same.
  struct Entry {
    Id stack = kNone;
    Id wait = kNone;  ///< It names no object. kNone if they ran or were ready to.
    uint32_t drawn = 0;
    uint32_t moved = 0;  ///< Those that are known to have been elsewhere, or absent, at an earlier draw.
    uint32_t tasks = 0;  ///< How many they stand for.
  };
  Id process = kNone;
  Duration time{};
  const TaskFacts* facts = &unknown_tasks();
  std::vector<Entry> entries;
};

/// Each list is in time order within a run.
struct Readings {
  std::vector<Counters> counters;
  std::vector<Throttling> throttlings;
  std::vector<Survey> surveys;
  std::vector<TaskSample> task_samples;

  void append(const Readings& more) {
    counters.insert(counters.end(), more.counters.begin(), more.counters.end());
    throttlings.insert(throttlings.end(), more.throttlings.begin(), more.throttlings.end());
    surveys.insert(surveys.end(), more.surveys.begin(), more.surveys.end());
    task_samples.insert(task_samples.end(), more.task_samples.begin(), more.task_samples.end());
  }
};

}  // namespace pausestack::report
