#pragma once

#include <set>
#include <vector>

#include "report/profile/profile.h"
#include "report/waits/usual_waits.h"
#include "report/waits/wait_meaning.h"

namespace pausestack::report {

enum class Activity {
  kRunning,
  kMidWork,      ///< It has work, and waits for something that the work needs.
  kSleep,        ///< For a set time, outside any request.
  kInput,        ///< It waits for the terminal or standard input.
  kForChild,     ///< It waits for a process or a thread to end.
  kUnexplained,  ///< Nothing shows whether it has work.
  kForWork,
  kStopped,
};
inline constexpr std::array<std::string_view, 8> kActivityNames = {"running",   "mid_work",    "sleep",    "input",
                                                                   "for_child", "unexplained", "for_work", "stopped"};
inline std::string_view name_of(Activity activity) { return kActivityNames.at(static_cast<size_t>(activity)); }

/// A pool's threads take their work within so many of the user's frames of their start. Deeper down, they wait for
/// something that the work needs.
inline constexpr size_t kDeepestPoolWait = 3;

/// A lock that only the stack shows. To the kernel, its waiter is on a condition variable or in an event loop.
enum class HiddenLock { kAbsent, kMonitor, kSafepoint, kDatabaseRow, kDatabaseObject };

/// Tells waiting for work from waiting in the middle of it, by what a wait is on, by where else its thread and that
/// thread's peers were seen, and by the process's sockets.
class Activities {
 public:
  explicit Activities(const Profile& profile);

  [[nodiscard]] Activity of(const Stay& stay) const;
  /// Whether a thread handles clients, so that any other wait of its own holds up a request.
  [[nodiscard]] bool handles_clients(Id thread) const { return threads_[thread].handles_clients; }
  /// Whether a thread that is in mid-work has a client's request in hand.
  [[nodiscard]] bool is_in_request(const Stay& stay) const;
  /// Whether it is a wait at which threads take turns, though no lock shows.
  [[nodiscard]] bool is_for_turn(const Stay& stay) const;
  [[nodiscard]] const Wait* usual_wait(const Stay& stay) const { return usual_waits_.of(stay); }
  [[nodiscard]] Meaning meaning(const Stay& stay) const { return meanings_[stay.sample]; }
  /// Whether some thread of a process was seen to wait for clients.
  [[nodiscard]] bool is_server(Id process) const { return processes_[process].is_server; }
  /// Set if one of a runtime's own threads waits for its next chore, which says nothing about the program.
  [[nodiscard]] const ScriptFacts* housekeeper(const Stay& stay) const;
  /// Whether the stack shows that it waits for a job or a chore, and so has none in hand.
  [[nodiscard]] bool is_between_jobs(const Stay& stay) const;
  [[nodiscard]] HiddenLock hidden_lock(const Stay& stay) const;
  /// Whether it is in a callback of an event loop, which runs nothing else until that returns.
  [[nodiscard]] bool blocks_event_loop(const Stay& stay) const;
  /// How often a thread was found to have run, after its first sample.
  [[nodiscard]] size_t moves(Id thread) const { return threads_[thread].moves; }

 private:
  struct ThreadFacts {
    size_t moves = 0;
    bool handles_clients = false;
    std::set<Id> client_polls;  // The stacks at which it was seen to poll for them.
  };
  struct ProcessFacts {
    bool is_server = false;
    bool has_listener = false;
    bool has_children = false;  // That were sampled.
    size_t threads = 0;
    std::set<std::string_view> asked_peers;  // The addresses that it keeps sending requests to.
  };

  void find_process_facts();
  void find_handlers(const Group& group);
  void find_pools(const Group& group);
  void find_meanings();
  void add_hidden_work();
  [[nodiscard]] bool is_fed_by_server(const Stay& stay, const Wait& wait) const;
  [[nodiscard]] bool is_for_clients(const Wait& wait, Id process) const;
  [[nodiscard]] bool is_behind_idle_holder(const Stay& stay, const Wait& wait) const;
  [[nodiscard]] bool is_awaiting_answer(const Stay& stay, const Wait& wait) const;
  [[nodiscard]] Activity of_wait(const Stay& stay, const Wait& wait) const;

  const Profile& profile_;
  UsualWaits usual_waits_;
  std::vector<ThreadFacts> threads_;
  std::vector<ProcessFacts> processes_;
  std::vector<bool> monitor_stacks_, safepoint_stacks_, database_lock_stacks_, row_lock_stacks_, callback_stacks_,
      job_wait_stacks_, chore_stacks_;
  std::vector<const ScriptFacts*> housekeepers_;                         // By stack.
  std::vector<Meaning> meanings_;                                        // By sample.
  std::set<std::pair<Id, Id>> pool_waits_, request_waits_, turn_waits_;  // Processes and samples.
};

/// A group's threads, parked or not.
std::vector<Id> members_of(const Group& group);

}  // namespace pausestack::report
