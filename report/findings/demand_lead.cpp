#include "report/findings/demand_lead.h"

#include <algorithm>

#include "report/findings/event_loop.h"
#include "report/findings/ranking.h"
#include "report/findings/thresholds.h"

namespace pausestack::report {
namespace {

bool shares_thread(const Finding& finding, const Hop& hop) {
  return std::ranges::any_of(finding.threads,
                             [&](Id thread) { return std::ranges::binary_search(hop.threads, thread); });
}

// Whether a finding says what a hop's threads or tasks do.
bool is_about(const Finding& finding, const Hop& hop) {
  // It is both work and waiting.
  if (finding.is<found::RoundTrips>()) return hop.kind != Hop::Kind::kClients && shares_thread(finding, hop);
  switch (hop.kind) {
    case Hop::Kind::kClients:
      return finding.is<found::NotAccepting>() && shares_thread(finding, hop);
    case Hop::Kind::kPeer:
      return finding.is<found::SlowPeer>() && shares_thread(finding, hop);
    case Hop::Kind::kTasks:
      return std::ranges::count(finding.tasks, &hop.tasks->first()) > 0;
    case Hop::Kind::kWait:
      return finding.typical && finding.typical->thread == hop.wait->typical.thread &&
             finding.typical->sample == hop.wait->typical.sample;
    case Hop::Kind::kWork:
      break;
  }
  const bool is_of_running =
      finding.aspect == Aspect::kCode || finding.aspect == Aspect::kProcessor || finding.aspect == Aspect::kStall;
  return is_of_running && shares_thread(finding, hop);
}

struct Anchor {
  size_t hop;
  Findings::iterator finding;
};

// A halt or a limit ends the route wherever it lies. Otherwise the place to change is where the requests first lie with
// threads or tasks, and what comes after only explains that. If they never do, it is the last peer.
std::optional<Anchor> find_anchor(const Evidence& evidence, Findings& findings) {
  const Route& route = evidence.route;
  for (auto finding = findings.begin(); finding != findings.end() && is_halt_or_limit(evidence, *finding); ++finding) {
    const auto is_hit = [&](const Hop& hop) {
      const bool has_its_tasks = hop.kind == Hop::Kind::kClients && finding->is<found::CycleOfTasks>() &&
                                 std::ranges::count(hop.server->processes, finding->tasks.front()->process) > 0;
      return has_its_tasks || shares_thread(*finding, hop);
    };
    // The clients' hop has all of a server's threads, so a later one is more exact.
    auto hop = std::ranges::find_if(route, [&](const Hop& any) { return any.typical && is_hit(any); });
    const auto server = std::ranges::find_if(route, is_hit);
    if (hop == route.end() && server != route.end()) hop = server + 1;
    if (server != route.end()) return Anchor{static_cast<size_t>(hop - route.begin()), finding};
  }
  // So does a database's lock, which no more workers and no quicker code before it would help with.
  for (size_t i = route.size(); i-- > 0;) {
    const auto finding = std::ranges::find_if(findings, [&](const Finding& any) {
      return (any.cure == Cure::kEndTransaction || any.cure == Cure::kEndTableUse) && is_about(any, route[i]);
    });
    if (finding != findings.end()) return Anchor{i, finding};
  }
  std::optional<Anchor> last_peer;
  for (size_t i = 0; i < route.size(); ++i) {
    const auto finding = std::ranges::find_if(findings, [&](const Finding& any) { return is_about(any, route[i]); });
    if (finding == findings.end()) continue;
    if (route[i].kind != Hop::Kind::kPeer) return Anchor{i, finding};
    last_peer = Anchor{i, finding};
  }
  return last_peer;
}

// More workers would not help against a lock, a stall, a blocked event loop or a peer that has a queue of its own.
bool is_short_of_workers(const Evidence& evidence, const Finding& finding) {
  const Hop& clients = finding.lead_in.back();
  if (clients.kind != Hop::Kind::kClients || clients.busy_workers == 0 || finding.limit != Limit::kAbsent) return false;
  const bool has_queue = clients.server->queue || (clients.busy_workers > 1 && clients.server->clients.unread >= 1);
  if (const auto* held_up = std::get_if<found::HeldUp>(&finding.details)) {
    return has_queue && finding.cure != Cure::kRelievePeer && !evidence.wait_of(held_up->total).is_for_thread() &&
           !evidence.activities.blocks_event_loop(held_up->total.typical);
  }
  return has_queue && clients.busy_workers > 1 && (finding.is<found::HotCode>() || finding.is<found::Queued>());
}

}  // namespace

void lead_with_demand(const Evidence& evidence, Findings& findings) {
  const std::span<const Hop> route = evidence.route;
  const std::optional<Anchor> anchor = find_anchor(evidence, findings);
  // A client that is busy anyway may just be sending.
  if (!anchor || (route.front().server->demand() == 0 &&
                  evidence.mean_threads(evidence.of_threads(route.front().threads)[Activity::kRunning]) >=
                      threshold::kLeastThreads))
    return;
  Finding leading = std::move(*anchor->finding);
  findings.erase(anchor->finding);
  const bool is_end = is_halt_or_limit(evidence, leading);
  leading.lead_in = route.first(anchor->hop);
  if (!is_end) {
    leading.beyond = route.subspan(anchor->hop + 1);
    leading.chain = chain_of(evidence.route_sources(), evidence.route);
  }
  if (!is_end && is_short_of_workers(evidence, leading)) {
    leading.kind = FindingKind::kSaturated;
    leading.limit = Limit::kWorkers;
    const Wait* wait = leading.typical ? evidence.profile.wait_of(*leading.typical) : nullptr;
    const bool sleeps = wait != nullptr && wait->kind == WaitKind::kSleep;
    if (leading.cure == Cure::kUnknown) leading.cure = sleeps ? Cure::kDoNotSleepInRequest : Cure::kFreeWorkers;
  }
  // A worker that is not in this wait may have taken the inner request.
  const Hop& clients = route.front();
  auto* held_up = std::get_if<found::HeldUp>(&leading.details);
  const bool has_every_worker = held_up != nullptr && anchor->hop == 1 && clients.busy_workers > 0 &&
                                evidence.mean_threads(held_up->total.weight) + threshold::kHalfAThread >
                                    static_cast<double>(clients.busy_workers);
  if (!is_end && has_every_worker) {
    held_up->call_to_itself = find_call_to_itself(evidence.profile, evidence.route);
    if (held_up->call_to_itself != nullptr) leading.cure = Cure::kDoNotCallItself;
  }
  if (leading.cure == Cure::kUnknown && keeps_loop_busy(evidence, leading)) leading.cure = Cure::kComputeOffEventLoop;
  std::erase_if(findings, [&](const Finding& other) {
    const auto is_told = [&](const Hop& hop) {
      return (hop.kind != Hop::Kind::kWork || &hop != &route[std::min(anchor->hop, route.size() - 1)]) &&
             is_about(other, hop);
    };
    return other.is<found::UnansweredClients>() ||
           (!is_halt_or_limit(evidence, other) && std::ranges::any_of(route, is_told));
  });
  const auto place =
      std::ranges::find_if(findings, [&](const Finding& other) { return is_end || !is_halt(evidence, other); });
  findings.insert(place, std::move(leading));
}

}  // namespace pausestack::report
