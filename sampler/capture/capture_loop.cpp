#include "sampler/capture/capture_loop.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "report/text.h"
#include "sampler/capture/priority.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLate = 1ms;
constexpr Duration kSuspension = 500ms;  // Later than this, it was Ctrl-Z or the like, and not the target's doing.
constexpr Duration kLongestBlindness = 5s;
constexpr uint64_t kMostOwed = 4;
constexpr size_t kMostFollowed = 256;

}  // namespace

CaptureLoop::CaptureLoop(const TargetSpec& target, const unwind::DebugSearch& search, const CaptureOptions& options,
                         const Plan& plan, CaptureQueue& queue)
    : processes_(target, search),
      capturer_(processes_, options),
      plan_(plan),
      is_launched_(target.is_launched),
      queue_(queue),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      exit_event_(open_exit_event(target.pid)),
      governor_(plan.interval, plan.most_held),
      gap_(plan.interval) {
  // Until a pause has shown the rest, the main thread is the best guess at what is running.
  if (const std::optional<Stat> stat = read_stat(target.pid); stat && stat->state == 'R')
    spare_cores_.avoid({stat->cpu});
}

void CaptureLoop::stop() {
  is_stopping_ = true;
  eventfd_write(stop_event_.get(), 1);
}

// Pauses can follow each other so closely that a waiter on the mutex would never get its turn.
std::unique_lock<std::timed_mutex> CaptureLoop::between_pauses(Duration patience) {
  is_idleness_wanted_ = true;
  std::unique_lock lock(pause_mutex_, patience);
  is_idleness_wanted_ = false;
  return lock;
}

std::optional<Duration> CaptureLoop::elapsed() const {
  const TimePoint start = start_;
  return start == TimePoint() ? std::nullopt : std::optional(Clock::now() - start);
}

// False if sampling is over.
bool CaptureLoop::sleep_until(TimePoint time) {
  for (TimePoint now = Clock::now(); now < time && !is_stopping_; now = Clock::now()) {
    std::array<pollfd, 2> events = {{{stop_event_.get(), POLLIN, 0}, {exit_event_.get(), POLLIN, 0}}};
    const timespec left = to_timespec(time - now);
    if (ppoll(events.data(), events.size(), &left, nullptr) <= 0 || events[1].revents == 0) continue;
    exit_event_ = {};
    if (processes_.has_ended_after_exit()) {
      summary_.target_exited = true;
      return false;
    }
  }
  return !is_stopping_;
}

bool CaptureLoop::add_followed(bool wait) {
  bool added = false;
  for (const pid_t pid : queue_.take_followed(wait))
    added |= processes_.processes().size() < kMostFollowed && processes_.add(pid);
  // A cycle counts only once it has been seen twice.
  if (added) plan_.least_pauses = pauses_ + 2;
  return added;
}

bool CaptureLoop::is_plan_fulfilled() {
  if (plan_.follows) add_followed(false);
  if (pauses_ < plan_.least_pauses) return false;
  const bool is_time_up =
      plan_.duration && (owed_ > 0 ? Clock::now() : schedule_->next()) > start_.load() + *plan_.duration;
  const bool has_all = plan_.pauses && pauses_ >= *plan_.pauses;
  if (is_time_up && !has_all) sleep_until(start_.load() + *plan_.duration);
  return (is_time_up || has_all) && !(plan_.follows && !is_stopping_ && add_followed(true));
}

bool CaptureLoop::wait_for_next_instant() {
  if (is_stopping_ || is_plan_fulfilled()) return false;
  if (owed_ > 0) {
    --owed_;
    return true;
  }
  const TimePoint due = schedule_->next();
  if (!sleep_until(due)) return false;
  // Instants that a late wake-up slept through are lost: it is late because of what the target was doing.
  const TimePoint now = Clock::now();
  const bool is_late = now - due > kLate;
  const uint64_t instants = schedule_->pass(is_late ? now : due);
  summary_.late += is_late ? 1 : 0;
  summary_.missed += instants - 1;
  if (is_late) overslept_ += now - due < kSuspension ? instants : 1;
  return true;
}

// Every stack starts in the program or the C library.
void CaptureLoop::announce_likely_modules() {
  PauseCapture news{.is_pause = false};
  for (auto& [pid, process] : processes_.processes()) {
    if (process.image() == nullptr) continue;
    for (const unwind::CodeRegion& region : process.image()->space()->regions()) {
      const bool is_likely =
          region.module == process.image()->program()->executable || region.path.find("/libc.so") != std::string::npos;
      if (region.module && is_likely) news.likely_modules.push_back(region.module);
    }
  }
  queue_.push(std::move(news));
}

void CaptureLoop::take_pause(Tracer& tracer) {
  const TimePoint start = Clock::now();
  PauseTiming timing;
  PauseCapture capture = capturer_.capture(tracer, !plan_.is_dump || pauses_ + 1 >= plan_.pauses, timing);
  const TimePoint end = Clock::now();
  spare_cores_.avoid(timing.busy_cpus);
  summary_.target_exited = processes_.has_ended();
  if (summary_.target_exited || !processes_.has_threads()) {
    // An attach would otherwise wait for ever for a process that it may no longer read.
    if (!is_launched_ && end - last_pause_ > kLongestBlindness + 20 * gap_) is_stopping_ = true;
    capture.is_pause = false;
    return queue_.push(std::move(capture));
  }

  // Until a thread that was asked to stop has been let go, it stays where it is found. So this sample also stands for
  // the instants in that time, and for more time if the gaps have been lengthened.
  owed_ += schedule_->pass(timing.hold_start);
  const uint64_t instants = 1 + schedule_->pass(std::min(timing.hold_end, timing.hold_start + 1s));
  owed_ += schedule_->pass(end);
  summary_.missed += owed_ - std::min(owed_, kMostOwed);
  owed_ = std::min(owed_, kMostOwed);
  capture.pause.time = start - start_.load();
  capture.pause.weight = static_cast<float>(instants) * (std::chrono::duration<float>(gap_) / plan_.interval);
  queue_.push(std::move(capture));
  busy_pauses_ += timing.busy_cpus.empty() ? 0 : 1;
  slowed_ += gap_ > plan_.interval ? 1 : 0;

  // The first pause opens every file and copies every stack, which says nothing about the rest.
  if (pauses_++ > 0 && !plan_.is_dump) {
    const Duration busy = end - start - (timing.hold_end - timing.hold_start) + timing.held;
    gap_ = governor_.update(timing.shared_core ? busy : timing.lost, busy, end - last_pause_);
    schedule_->set_mean_gap(gap_);
  }
  if (gap_ > plan_.interval || pauses_ == 1) owed_ = 0;
  last_pause_ = end;
}

void CaptureLoop::trace_until_spent() {
  const SpareCores::Membership off_the_target(spare_cores_);
  is_real_time_ = raise_priority(2);
  Tracer tracer;
  while (!tracer.is_spent() && !is_done_) {
    is_done_ = !wait_for_next_instant();
    if (is_done_) break;
    if (queue_.is_full()) {
      ++summary_.missed;
      continue;
    }
    while (is_idleness_wanted_) std::this_thread::sleep_for(50us);
    const std::lock_guard lock(pause_mutex_);
    take_pause(tracer);
    is_done_ = summary_.target_exited;
  }
}

LoopSummary CaptureLoop::run() {
  const SpareCores::Membership off_the_target(spare_cores_);
  is_done_ = !sleep_until(Clock::now() + plan_.delay);
  if (!is_done_) {
    // This reads the target's memory and files too, so it is watched like a pause.
    const std::lock_guard lock(pause_mutex_);
    processes_.update();
  }
  if (plan_.is_dump) announce_likely_modules();
  start_ = last_pause_ = Clock::now();
  schedule_.emplace(start_, plan_.interval, plan_.seed);
  owed_ = plan_.is_dump ? 1 : 0;
  while (!is_done_) {
    pid_t tracer = 0;
    std::async(std::launch::async, [&] {
      tracer = gettid();
      trace_until_spent();
    }).get();
    // The kernel lets go of a thread's tracees only after it has reported the thread's end.
    while (tgkill(getpid(), tracer, 0) == 0 && !is_done_) std::this_thread::sleep_for(20us);
  }
  summary_.duration = Clock::now() - start_.load();
  if (plan_.is_dump) summary_.missed = summary_.late = overslept_ = slowed_ = 0;
  add_notes();
  return summary_;
}

void CaptureLoop::add_notes() {
  summary_.notes = capturer_.closing_notes(is_real_time_);
  if (const size_t left_out = processes_.count_children_left_out(); left_out > 0 && busy_pauses_ <= pauses_ / 10) {
    summary_.notes.push_back(fmt::format("It hardly ran, but has {}, which --children samples too.",
                                         report::count_of(left_out, "child process")));
  }
  if (slowed_ > pauses_ / 20) {
    summary_.notes.push_back(
        fmt::format("Slowed down to a pause every {} from {}, so as to hold the target at most {:.0f}% of the time "
                    "(--max-hold) and use under half a core.",
                    report::duration_text(summary_.duration / pauses_.load()), report::duration_text(plan_.interval),
                    100 * plan_.most_held));
  }
  if (overslept_ > 2 + pauses_ / 50) {
    summary_.notes.push_back(fmt::format(
        "The shares may be off, with running time too low: the sampler had no processor for {:.0f}% of the time. {}",
        100.0 * static_cast<double>(overslept_) / static_cast<double>(std::max(pauses_ + summary_.missed, overslept_)),
        is_real_time_ ? "In a virtual machine, its host may be overloaded." : "Run it as root, or on a free core."));
  }
}

}  // namespace pausestack::sampler
