// An event loop that waits for a peer.
#include <algorithm>

#include "report/findings/phrases.h"
#include "report/findings/rules.h"

namespace pausestack::report {
namespace {

using namespace std::chrono_literals;

// One process's connections to one address, over all its surveys.
struct SlowPeer {
  Peer worst;
  size_t surveys = 0;
  uint32_t waiting_clients = 0;
};

std::optional<SlowPeer> slowest_peer(const Evidence& evidence, Id process) {
  constexpr Duration kLeastWait = 30ms;
  const std::vector<const Survey*>& surveys = evidence.profile.surveys(process);
  std::map<std::string_view, SlowPeer> by_address;
  for (const Survey* survey : surveys) {
    // A server may send logs or heartbeats and expect no answer. It is held up only if its own clients are.
    if (!survey->listening.empty() && survey->waiting_clients + survey->unix_clients == 0) continue;
    for (const Peer& peer : survey->peers) {
      if (peer.unanswered == 0 || peer.oldest < kLeastWait) continue;
      SlowPeer& slow = by_address[peer.address];
      const Duration oldest = std::max(slow.worst.oldest, peer.oldest);
      if (peer.unanswered >= slow.worst.unanswered) slow = {peer, slow.surveys, survey->waiting_clients};
      slow.worst.oldest = oldest;
      ++slow.surveys;
    }
  }
  const auto most = std::ranges::max_element(
      by_address, {}, [](const auto& entry) { return entry.second.surveys * entry.second.worst.unanswered; });
  if (most == by_address.end()) return std::nullopt;
  // A short recording has few surveys, and some of them find a request that has only just been sent.
  const bool is_frequent = 3 * most->second.surveys >= surveys.size();
  const bool is_long = 10 * most->second.worst.oldest >= evidence.profile.duration();
  return is_frequent || is_long ? std::optional(most->second) : std::nullopt;
}

}  // namespace

// An event loop has the same stack whether or not it has requests in hand, so its sockets have to tell.
void find_slow_peers(const Evidence& evidence, Findings& findings) {
  std::map<Id, std::vector<Id>> loops;  // By process.
  for (const WaitTotal& total : evidence.waits) {
    const Wait& wait = evidence.wait_of(total);
    if (total.activity == Activity::kMidWork || (wait.kind != WaitKind::kPoll && wait.call != "io_uring_enter"))
      continue;
    for (const auto& [thread, weight] : total.threads) {
      if (weight >= evidence.of_thread(thread).total() / 4) loops[evidence.process_of(thread)].push_back(thread);
    }
  }
  std::map<std::string, std::pair<SlowPeer, std::vector<Id>>> by_address;
  for (const auto& [process, threads] : loops) {
    const std::optional<SlowPeer> slow = slowest_peer(evidence, process);
    const bool is_held_up_otherwise = evidence.mean_threads(evidence.of_process(process)[Activity::kMidWork]) >= 0.5;
    if (!slow || is_held_up_otherwise) continue;
    auto& [sum, all_threads] = by_address[slow->worst.address];
    sum.worst.connections += slow->worst.connections;
    sum.worst.unanswered += slow->worst.unanswered;
    sum.worst.oldest = std::max(sum.worst.oldest, slow->worst.oldest);
    if (slow->worst.process.pid != 0) sum.worst.process = slow->worst.process;
    sum.waiting_clients += slow->waiting_clients;
    all_threads.insert(all_threads.end(), threads.begin(), threads.end());
  }
  for (const auto& [address, entry] : by_address) {
    const auto& [slow, threads] = entry;
    const Peer& peer = slow.worst;
    // A client that is busy anyway may just be sending.
    const Rank rank = slow.waiting_clients > 0 || !is_working(evidence) ? Rank::kObstacle : Rank::kAside;
    const bool is_blocked = !is_working(evidence) && peer.oldest >= std::max<Duration>(evidence.profile.duration(), 1s);
    const Subject who = subject_of(evidence, threads);
    Finding finding{is_blocked ? FindingKind::kBlocked : FindingKind::kWaiting,
                    rank,
                    static_cast<double>(peer.unanswered),
                    {},
                    threads};
    finding.text =
        fmt::format("{} {} for {}{}: {} of {} to it had sent and had no answer, for up to {}.", who.name,
                    is_blocked ? fmt::format("{} blocked in the middle of work, waiting", who.was()) : "waited",
                    clip(printable(address), 60), peer.process.pid != 0 ? ", " + process_text(peer.process) : "",
                    peer.unanswered, count_of(peer.connections, "connection"), duration_text(peer.oldest));
    if (slow.waiting_clients > 0)
      finding.text += fmt::format(" {} waited meanwhile.", count_of(slow.waiting_clients, "client"));
    if (peer.process.pid != 0) {
      finding.other_pids = {peer.process.pid};
      finding.next = fmt::format("pausestack {}", peer.process.pid);
    }
    findings.push_back(std::move(finding));
  }
}

}  // namespace pausestack::report
