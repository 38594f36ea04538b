#include "sampler/live/live_source.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "report/text.h"
#include "sampler/live/pause/evidence.h"
#include "sampler/live/pause/ptrace_tracer.h"
#include "sampler/live/pause/refusal.h"
#include "sampler/os/priority.h"
#include "sampler/os/schedstat.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWithoutThreads = 5s;
constexpr size_t kMostFollowed = 256;

}  // namespace

LiveSource::LiveSource(const LiveOptions& options, const LockLayouts& layouts)
    : options_(options),
      layouts_(layouts),
      processes_(options.target),
      strategy_(make_strategy(options.stop)),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      exit_event_(open_exit_event(options.target.pid)),
      interval_(options.plan.interval) {
  // Until a pause has shown the rest, the main thread is the best guess at what is running.
  if (const std::optional<Stat> stat = read_stat(options.target.pid); stat && stat->state == 'R')
    spare_cores_.avoid({stat->cpu});
}

void LiveSource::stop() {
  is_stopping_ = true;
  eventfd_write(stop_event_.get(), 1);
}

// Pauses can follow each other so closely that a waiter on the mutex would never get its turn.
std::unique_lock<std::timed_mutex> LiveSource::between_pauses(Duration patience) {
  is_break_wanted_ = true;
  const auto run_time = [this] {
    return parse_schedstat(read_file(fmt::format("/proc/self/task/{}/schedstat", pausing_thread_.load())).value_or(""))
        .run;
  };
  // On a crowded machine, a pause of many threads can rightly take longer.
  std::unique_lock lock(pause_mutex_, patience / 10);
  for (bool has_run = true; !lock && has_run;) {
    const Duration before = run_time();
    has_run = lock.try_lock_for(patience - patience / 10) || run_time() - before > 20ms;
  }
  is_break_wanted_ = false;
  return lock;
}

std::optional<Duration> LiveSource::elapsed() const {
  const TimePoint start = start_;
  return start == TimePoint() ? std::nullopt : std::optional(Clock::now() - start);
}

// It returns early if sampling is over.
void LiveSource::sleep_until(TimePoint time) {
  for (TimePoint now = Clock::now(); now < time && !is_over(); now = Clock::now()) {
    std::array<pollfd, 2> events = {{{stop_event_.get(), POLLIN, 0}, {exit_event_.get(), POLLIN, 0}}};
    const timespec left = to_timespec(time - now);
    ppoll(events.data(), events.size(), &left, nullptr);
    if (events[1].revents == 0) continue;
    exit_event_ = {};
    has_target_exited_ = processes_.has_ended_after_exit();
  }
}

bool LiveSource::has_all_pauses() const { return options_.plan.pauses && pauses_ >= *options_.plan.pauses; }

bool LiveSource::is_time_up(const Pacer& pacer) const {
  const std::optional<Duration>& duration = options_.plan.duration;
  return duration && pacer.next_instant().value_or(Clock::now()) > start_.load() + *duration;
}

bool LiveSource::hardly_runs() const {
  constexpr uint64_t kLeastPauses = 3;
  return pauses_ >= kLeastPauses && busy_pauses_ <= pauses_ / 2;
}

void LiveSource::follow_awaited(SnapshotSink& sink) {
  const std::vector<Awaited> awaited = sink.take_awaited();
  if (!options_.plan.follows) return look_further(awaited);
  for (const auto& [pid, is_child] : awaited) {
    if (processes_.processes().size() >= kMostFollowed) return;
    // A cycle counts only once it has been seen twice.
    if (processes_.add(pid)) least_pauses_ = pauses_ + 2;
  }
}

// A parent can wait for its children in any call, so they are taken in whatever it waits in.
void LiveSource::look_further(const std::vector<Awaited>& awaited) {
  constexpr uint64_t kLongestChain = 6;
  if (!options_.plan.looks_further) return;
  if (awaited_.size() < kMostFollowed) awaited_.insert(awaited_.end(), awaited.begin(), awaited.end());
  if (!hardly_runs()) return;
  const size_t before = processes_.unasked_total();
  if (const TimePoint now = Clock::now(); child_checks_.is_due(now)) {
    child_checks_.add_reading(now);
    if (processes_.count_children_left_out() > 0) processes_.add_descendants_unasked();
  }
  for (const auto& [pid, is_child] : std::exchange(awaited_, {})) {
    if (is_child) processes_.add_descendants_unasked();
    processes_.add_unasked(pid);
  }
  // They get as many pauses as the dump's own target.
  const uint64_t planned = options_.plan.is_dump ? options_.plan.pauses.value_or(0) : 0;
  if (processes_.unasked_total() > before)
    least_pauses_ = std::max(least_pauses_, std::min(pauses_ + planned, kLongestChain * planned));
}

// A busy server can rest for half of a dump, if only because its client waits for a core while we read symbols. And
// threads that run at a lock may be deadlocked, and only queue for a core after each signal. A thread that queues shows
// nothing new, and it takes several samples to tell spinning from work.
void LiveSource::lengthen_if_undecided() {
  constexpr uint64_t kTimesAsLong = 4;
  const bool is_at_end = options_.plan.is_dump && options_.plan.pauses == pauses_;
  if (!is_at_end || busy_pauses_ == 0) return;
  const bool is_mixed = 4 * advancing_pauses_ < 3 * pauses_;
  if (is_mixed || has_seen_lock_wait_) least_pauses_ = std::max(least_pauses_, kTimesAsLong * pauses_);
}

void LiveSource::stop_if_plan_is_fulfilled(const Pacer& pacer, SnapshotSink& sink) {
  const Plan& plan = options_.plan;
  follow_awaited(sink);
  lengthen_if_undecided();
  // With thousands of busy threads, one pause can take seconds.
  if (plan.is_dump && pauses_ > 0 && is_time_up(pacer)) least_pauses_ = 0;
  if (pauses_ < least_pauses_ || (!has_all_pauses() && !is_time_up(pacer))) return;
  if (!has_all_pauses()) sleep_until(start_.load() + plan.duration.value_or(Duration()));
  const TimePoint end = Clock::now();
  const bool may_go_on = plan.follows || (plan.looks_further && plan.is_dump && hardly_runs());
  if (may_go_on && !is_over()) {
    sink.catch_up();
    follow_awaited(sink);
  }
  if (pauses_ < least_pauses_) return;
  planned_end_ = end;
  stop();
}

void LiveSource::announce_processes(SnapshotSink& sink) {
  Snapshot news{.kind = Snapshot::Kind::kNoPause, .origin = start_};
  for (const auto& [pid, process] : processes_.processes()) {
    if (process.view()) news.upcoming.push_back(process.view());
  }
  sink.push(std::move(news));
}

LiveSource::Preparation LiveSource::prepare_pause(TimePoint due) {
  const std::optional<Duration> lead = late_starts_.lead();
  if (!lead || options_.plan.is_dump) return {};
  priority_.raise();
  sleep_until(due - *lead);
  if (is_over()) return {};
  // This reads the target's memory and files too, so it is watched like a pause.
  const std::lock_guard lock(pause_mutex_);
  const TimePoint start = Clock::now();
  for (const Member& member : processes_.set_up_newcomers(&priority_)) strategy_->prepare(member);
  const TimePoint end = Clock::now();
  return {end - start, end - std::clamp(due, start, end)};
}

Snapshot LiveSource::take_pause(Tracer& tracer, Pacer& pacer, TimePoint instant, Duration preparation) {
  const Duration worked_before = thread_time();
  const TimePoint start = Clock::now();
  priority_.limit();
  Snapshot snapshot{.origin = start_, .gone = processes_.update(is_at_start_, &priority_)};
  is_at_start_ = false;
  for (auto& [pid, process] : processes_.processes()) {
    const CaptureOptions& capture = options_.capture;
    process.runtimes().configure({capture.native_only, capture.with_arguments, capture.with_locals}, layouts_);
    process.runtimes().use(process.view());
    if (!options_.plan.is_dump) process.pass_over_dormant_threads();
    if (process.is_denied()) notes_.add(fmt::format("Process {} could not be sampled: {}.", pid, explain_refusal(pid)));
  }

  if (processes_.lacks_descriptors()) notes_.add("Some processes were not sampled: " + descriptor_shortage() + ".");

  const std::vector<Member> members = processes_.members();
  const auto is_new_process = [this](const Member& member) {
    return member.thread->is_new() && processes_.processes().contains(member.thread->tid());
  };
  const size_t new_processes = pauses_ > 0 ? std::ranges::count_if(members, is_new_process) : 0;
  const bool checks_idle = !options_.plan.is_dump || pauses_ + 1 >= options_.plan.pauses;
  Pause pause({tracer, layouts_, notes_, options_.capture, instant, &priority_, instant < pacer.last_pause()}, members,
              checks_idle);
  const PauseCost cost = strategy_->take(pause);
  const std::set<int> busy_cpus = gather_evidence(pause, snapshot);
  if (options_.plan.is_dump && !has_seen_lock_wait_)
    has_seen_lock_wait_ = std::ranges::any_of(members, &Member::waits_for_lock);

  bool is_busy = false;
  bool has_advanced = false;
  for (ThreadSnapshot& thread : snapshot.threads) {
    thread.is_unasked = processes_.is_unasked(thread.process->program().pid);
    const bool is_running = thread.state == report::State::kRunning && !thread.is_unasked;
    is_busy |= is_running;
    has_advanced |= is_running && !thread.has_same_stack && !thread.failure;
  }

  for (const uint64_t key : processes_.drop_gone_threads()) snapshot.gone.push_back(key);
  strategy_->forget(snapshot.gone);
  snapshot.notes = notes_.take();
  const TimePoint end = Clock::now();
  spare_cores_.avoid(busy_cpus);
  has_target_exited_ = processes_.has_ended();
  if (has_target_exited_ || !processes_.has_threads()) {
    // An attach would otherwise wait for ever for a process that it may no longer read.
    const bool is_hopeless = end - pacer.last_pause() > kLongestWithoutThreads + 20 * pacer.gap();
    if (!options_.target.is_launched && is_hopeless) stop();
    snapshot.kind = Snapshot::Kind::kNoPause;
    return snapshot;
  }
  const Duration worked = preparation + thread_time() - worked_before;
  snapshot.pause = {.time = start - start_.load(),
                    .weight = pacer.add_pause(start - preparation, end, worked, cost),
                    .held_us = std::chrono::duration<float, std::micro>(cost.held).count()};
  const auto time = std::chrono::duration_cast<Duration>(options_.plan.interval * snapshot.pause.weight);
  const Duration delay = preparation + (std::max(cost.start, start) - start);
  late_starts_.add_pause(time, processes_.processes().size(), new_processes, delay);
  busy_pauses_ += is_busy ? 1 : 0;
  advancing_pauses_ += has_advanced ? 1 : 0;
  ++pauses_;
  return snapshot;
}

// Takes pauses until sampling is over, or until this thread has to exit to let go of one of the target's.
void LiveSource::trace(Pacer& pacer, SnapshotSink& sink) {
  const SpareCores::Membership off_the_target(spare_cores_);
  priority_ = {};
  pausing_thread_ = gettid();
  PtraceTracer tracer;
  while (!tracer.must_exit() && !is_over()) {
    pacer.change_interval(interval_, Clock::now());
    stop_if_plan_is_fulfilled(pacer, sink);
    const std::optional<TimePoint> due = pacer.next_instant();
    const Preparation preparation = due ? prepare_pause(*due) : Preparation();
    // Pauses that follow each other without a sleep share one spell of raised priority.
    if (due || pauses_ == 0) priority_.raise();
    if (due) sleep_until(*due);
    if (is_over()) return;
    const TimePoint instant = pacer.take_instant(Clock::now() - preparation.overrun);
    if (sink.is_full()) {
      pacer.miss_instant();
      continue;
    }
    while (is_break_wanted_) std::this_thread::sleep_for(50us);
    const std::lock_guard lock(pause_mutex_);
    sink.push(take_pause(tracer, pacer, instant, preparation.time));
  }
}

SourceSummary LiveSource::run(SnapshotSink& sink) {
  const SpareCores::Membership off_the_target(spare_cores_);
  starvation_guard_.emplace(spare_cores_);
  lower_priority();
  pausing_thread_ = gettid();
  sleep_until(Clock::now() + options_.plan.delay);
  if (!is_over()) {
    // This reads the target's memory and files too, so it is watched like a pause.
    const std::lock_guard lock(pause_mutex_);
    processes_.update(is_at_start_);
  }
  start_ = Clock::now();
  if (options_.plan.is_dump) announce_processes(sink);
  Pacer pacer(options_.plan, start_);
  while (!is_over()) {
    pid_t tracer = 0;
    std::async(std::launch::async, [&] {
      tracer = gettid();
      trace(pacer, sink);
    }).get();
    // The kernel lets go of a thread's tracees only after it has reported the thread's end.
    while (!is_over() && tgkill(getpid(), tracer, 0) == 0) std::this_thread::sleep_for(20us);
  }
  return summarize(pacer);
}

SourceSummary LiveSource::summarize(const Pacer& pacer) const {
  SourceSummary summary{.duration = planned_end_.value_or(Clock::now()) - start_.load(),
                        .target_exited = has_target_exited_,
                        .notes = strategy_->closing_notes(priority_.is_real_time())};
  if (const size_t left_out = processes_.count_children_left_out(); left_out > 0 && busy_pauses_ <= pauses_ / 10) {
    summary.notes.push_back(fmt::format("It hardly ran, but has {}, which --children samples too.",
                                        report::count_of(left_out, "child process")));
  }
  if (processes_.has_left_out_unasked())
    summary.notes.emplace_back(
        "It has more descendants and peers than are looked at unasked. --children or --follow samples them.");
  // A dump gives no shares for lost instants to skew.
  if (options_.plan.is_dump) return summary;
  summary.missed = pacer.missed();
  summary.late = pacer.late();
  const double busy_share = static_cast<double>(busy_pauses_) / static_cast<double>(std::max<uint64_t>(pauses_, 1));
  pacer.add_notes(summary.duration, priority_.is_real_time(), busy_share, summary.notes);
  late_starts_.add_notes(summary.notes);
  return summary;
}

}  // namespace pausestack::sampler
