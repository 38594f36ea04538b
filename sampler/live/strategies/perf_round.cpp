#include "sampler/live/strategies/perf_round.h"

#include <sched.h>

#include <algorithm>

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSampleDelay = 10us;       // From when a sample is due until it is in the ring.
constexpr Duration kLatestSample = 30us;      // After that, of a thread that runs.
constexpr Duration kCostOfSample = 20us;      // To the thread: the interrupts that take and end it.
constexpr Duration kMostRequestCost = 100us;  // Any longer, and it was we who were held up.
constexpr Duration kShortestDelay = 10us;     // That the kernel allows.
constexpr Duration kTimeToRemind = 500us;
constexpr Duration kLongestQueueing = 500ms;

// The interrupt that starts the timer can put a loop of a few microseconds in step with it, so that one fixed delay
// would keep finding the same line. A sleeper's copy has to fit in before the sample.
Duration choose_delay(TimePoint now, Duration copy_time) {
  constexpr Duration kSpread = 20us;
  return std::max(PerfProbe::kLeastDelay, copy_time) + now.time_since_epoch() % kSpread;
}

}  // namespace

void CopyTime::add(Duration time) {
  constexpr Duration kLongest = 80us;  // Any longer, and we were held up.
  constexpr int kSmoothing = 16;
  usual_ += (std::min(time, kLongest) - usual_) / kSmoothing;
}

PerfRound::PerfRound(Pause& pause, PerfAccess access, CopyTime& copy_time)
    : pause_(pause),
      access_(access),
      copy_time_(copy_time),
      delay_(choose_delay(pause.tracer().now(), copy_time.usual())) {}

void PerfRound::request(Capture& capture, PerfProbe& probe, Duration patience) {
  std::optional<python::Stack> python = capture.copy_python();
  const TimePoint start = pause_.tracer().now();
  // A thread that we have put off its core is sampled as it comes back, before it can move on or go to sleep.
  const bool is_put_off = access_ == PerfAccess::kAll && capture.thread->last_cpu() == sched_getcpu();
  probe.arm(is_put_off ? kShortestDelay : delay_);
  const TimePoint end = pause_.tracer().now();
  pending_.push_back({&capture, &probe, patience, end + delay_, std::move(python)});
  // A request waits for the interrupts that it causes, so it takes about as long as they do.
  request_cost_ = std::clamp<Duration>(end - start, request_cost_, kMostRequestCost);
}

bool PerfRound::take_sample(const Request& request) const {
  std::optional<PerfSample> sample = request.probe->take();
  if (!sample) return false;
  if (sample->is_torn) {
    request.probe->arm(kShortestDelay);
    return false;
  }
  Capture& capture = *request.capture;
  const bool is_hidden = sample->time_run >= request.patience;
  capture.is_in_kernel = sample->is_in_kernel || is_hidden;
  if (is_hidden) {
    capture.snapshot.failure = report::End::kInKernel;
  } else {
    capture.snapshot.registers = sample->registers;
    capture.snapshot.stack = std::move(sample->stack);
    capture.snapshot.kernel_stack = std::move(sample->kernel_stack);
    if (std::optional<python::Stack> after = request.python ? capture.copy_python() : std::nullopt)
      capture.snapshot.python = python::join_copies(*request.python, std::move(*after));
    capture.find_goroutine();
    if (access_ == PerfAccess::kAll)
      capture.snapshot.mode = sample->is_in_kernel ? report::Mode::kKernel : report::Mode::kUser;
  }
  return true;
}

void PerfRound::spin_until(TimePoint time) const {
  while (pause_.tracer().now() < time) {
  }
}

// A thread may go to sleep before its sample is taken.
bool PerfRound::take_sample_or_sleep(const Request& request) {
  if (take_sample(request)) return true;
  const TimePoint start = pause_.tracer().now();
  const ThreadAction action = pause_.inspect(*request.capture);
  if (action == ThreadAction::kRecordSleep) copy_time_.add(pause_.tracer().now() - start);
  if (is_running(action)) return false;
  request.probe->disarm();
  return true;
}

// Running and sleeping have to be told apart at the instant of the sample. Any later, and a burst of work would count
// both if it has just ended and if it has just begun. A thread that wakes while its stack is copied counts as running,
// so it is the end of the copy that has to fall on that instant. No allowance is made for the request's being slower
// to a running thread, which spends that time in our interrupts and gets next to no work done.
void PerfRound::settle_sleepers() {
  std::erase_if(pending_, [this](const Request& request) {
    const TimePoint instant = request.due + kSampleDelay / 2;
    spin_until(instant - copy_time_.usual());
    return take_sample_or_sleep(request);
  });
}

// False if the thread is still waiting for a processor, or for the timer.
bool PerfRound::settle(const Request& request, bool is_last_try) {
  if (take_sample_or_sleep(request)) return true;
  // The timer goes on firing for as long as the thread stays in the kernel, so it is not left on.
  const bool is_in_kernel = request.probe->time_run() >= request.patience;
  if (take_sample(request)) return true;
  if (!is_in_kernel && !is_last_try) return false;
  request.capture->snapshot.failure = is_in_kernel ? report::End::kInKernel : report::End::kNoAnswer;
  if (is_in_kernel) request.capture->is_in_kernel = true;
  request.probe->disarm();
  return true;
}

void PerfRound::settle_all(bool is_last_try) {
  std::erase_if(pending_, [&](const Request& request) { return settle(request, is_last_try); });
}

void PerfRound::take_samples_until(TimePoint time) {
  while (!pending_.empty() && pause_.tracer().now() < time)
    std::erase_if(pending_, [this](const Request& request) { return take_sample(request); });
}

// A thread that is still to be sampled is queueing for a processor, often at the end of the call that it slept in. With
// the usual delay it would be found in whatever comes next.
void PerfRound::hurry_queued() {
  for (const Request& request : pending_) request.probe->set_delay(kShortestDelay);
}

PauseCost PerfRound::collect() {
  Tracer& tracer = pause_.tracer();
  PauseCost cost{.start = tracer.now(), .end = tracer.now()};
  if (pending_.empty()) return cost;
  cost.asking = request_cost_;
  cost.lost = request_cost_ + kCostOfSample;
  cost.shared_core = std::ranges::any_of(pending_, [](const Request& request) {
    return is_runnable(request.capture->thread->state()) && request.capture->thread->last_cpu() == sched_getcpu();
  });
  const TimePoint due = pending_.back().due + kSampleDelay;
  if (!cost.shared_core) {
    settle_sleepers();
    if (!pending_.empty()) spin_until(due);
  }
  // Nothing holds a thread once its sample is taken. So the sample stands only for the time in which it was seen to be
  // still to come, and not for any in which we were held up ourselves.
  cost.end = std::max(cost.start, std::min(tracer.now(), due));
  settle_all(false);
  pause_.read_lock_owners();
  if (access_ == PerfAccess::kAll) {
    // A sample that is on its way would be put off by a new delay.
    if (!cost.shared_core) take_samples_until(due + kLatestSample);
    hurry_queued();
  }
  while (!pending_.empty()) {
    const Duration nap = std::clamp<Duration>((tracer.now() - cost.start) / 4, 3 * PerfProbe::kLeastDelay, 1ms);
    // To sleep on after the sample would be to miss what the thread does first.
    pending_.front().probe->wait(nap);
    const TimePoint woken = tracer.now();
    const Duration waited = woken - cost.start;
    settle_all(waited >= kLongestQueueing);
    cost.end = pending_.empty() ? std::min(cost.end + nap, woken) : woken;
    if (waited < kTimeToRemind) continue;
    for (const Request& request : pending_) request.probe->remind();
  }
  // Any longer, and it was we who were stopped.
  cost.end = std::min(cost.end, cost.start + 2 * kLongestQueueing);
  return cost;
}

}  // namespace pausestack::sampler
