#include "sampler/live/strategies/deep_stacks.h"

#include <algorithm>
#include <bit>

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr int kWatchedPauses = 200;  // After the last stack that needed it.
constexpr int kPausesOfSteadyWork = 30;
constexpr double kLeastKernelWork = 0.03;
constexpr size_t kShallowStack = 32 << 10;
constexpr Duration kLongestCopy = 50ms;
constexpr Duration kLongestRetake = 100ms;

struct Departure {
  unwind::Registers registers;
  bool has_slept = false;  // Else it was preempted. It may have woken since.
};

// How a thread left its core, unless it is back on one. One that leaves adds a sample and then a switch record, and one
// that comes back a switch record alone.
std::optional<Departure> read_departure(const PerfEvent& switches, uint64_t head) {
  const uint64_t sample_size =
      sizeof(perf_event_header) + sizeof(uint64_t) * (1 + std::popcount(host_registers().perf_mask()));
  if (head < sample_size + sizeof(perf_event_header)) return std::nullopt;
  const uint64_t last = head - sizeof(perf_event_header);
  const perf_event_header record = switches.header_at(last);
  const perf_event_header sample = switches.header_at(last - sample_size);
  const bool has_left = record.type == PERF_RECORD_SWITCH && record.size == sizeof record &&
                        (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
  if (!has_left || sample.type != PERF_RECORD_SAMPLE || sample.size != sample_size) return std::nullopt;
  uint64_t position = last - sample_size + sizeof sample;
  const std::optional<PerfRegisters> saved = switches.read_registers(position);
  if (!saved) return std::nullopt;
  return Departure{saved->registers, (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) == 0};
}

bool has_gone_to_sleep(const PerfEvent& switches) {
  const std::optional<Departure> departure = read_departure(switches, switches.head());
  return departure && departure->has_slept;
}

bool is_in_call(const Capture& capture) {
  const unwind::Architecture& architecture = capture.view().architecture();
  const uint64_t pc = capture.snapshot.registers.get(architecture.program_counter).value_or(0);
  return architecture.instructions.is_system_call(capture.thread->probe().memory(), pc - architecture.system_call_size);
}

}  // namespace

void DeepStacks::count_pause() {
  for (auto& [key, watch] : watches_) --watch.pauses_left;
  std::erase_if(watches_, [](const auto& entry) { return entry.second.pauses_left <= 0; });
}

bool DeepStacks::watch(const LiveThread& thread) {
  if (watches_.contains(thread.key())) return true;
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES};
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = host_registers().perf_mask();
  attributes.context_switch = 1;
  std::unique_ptr<PerfEvent> switches = PerfEvent::open(attributes, thread.tid(), 0, true);
  if (!switches) return false;
  watches_[thread.key()] = {std::move(switches), kWatchedPauses};
  return true;
}

void DeepStacks::preempt(std::span<Capture* const> captures) {
  Preemption::Cores cores;
  Duration copy_time{};
  bool only_computes = true;
  for (Capture* const capture : captures) {
    const std::optional<Stat> stat = capture->thread->probe().read_stat();
    if (!stat) continue;
    cores[stat->cpu] |= stat->state == 'R';
    Watch& watch = watches_.at(capture->thread->key());
    watch.kernel_share.update(stat->user_ticks, stat->system_ticks);
    watch.running_in_a_row = stat->state == 'R' ? std::min(watch.running_in_a_row + 1, kWatchedPauses) : 0;
    only_computes &=
        watch.running_in_a_row >= kPausesOfSteadyWork && watch.kernel_share.value().value_or(1) < kLeastKernelWork;
    // The helpers let go as soon as the copies are made, so this only has to be enough.
    const Duration by_size(4 * capture->thread->last_sample().stack_size);
    copy_time += 2ms + std::max(by_size, 2 * watch.last_copy);
  }
  const Preemption::When when = only_computes ? Preemption::When::kAtOnce : Preemption::When::kOutOfStep;
  preemption_.take(cores, when, std::min(copy_time, kLongestCopy));
}

bool DeepStacks::copy_if_off_core(Capture& capture, Pause& pause) {
  Watch& watch = watches_.at(capture.thread->key());
  const uint64_t head = watch.switches->head();
  const std::optional<Departure> departure = read_departure(*watch.switches, head);
  if (!departure) return false;
  Capture copy({capture.process, capture.thread});
  copy.snapshot.registers = departure->registers;
  const TimePoint start = pause.tracer().now();
  copy.copy_stack(0, pause.budget());
  watch.last_copy = pause.tracer().now() - start;
  if (watch.switches->head() != head) return false;

  const uint64_t sp = departure->registers.get(capture.view().architecture().stack_pointer).value_or(0);
  const unwind::CopiedMemory& stack = copy.snapshot.stack;
  const bool is_on_second_stack = stack.size() > stack.from(sp).size() + capture.view().architecture().red_zone;
  const bool is_in_python = copy.snapshot.python && copy.snapshot.python->interpreter_state != 0;
  if (stack.size() > kShallowStack || is_on_second_stack || is_in_python) watch.pauses_left = kWatchedPauses;
  capture.snapshot.registers = departure->registers;
  capture.snapshot.stack = std::move(copy.snapshot.stack);
  capture.snapshot.python = std::move(copy.snapshot.python);
  capture.snapshot.goroutine = copy.snapshot.goroutine;
  capture.snapshot.kernel_stack.clear();  // It was of another instant.
  capture.snapshot.mode = is_in_call(capture) ? report::Mode::kKernel : report::Mode::kUnknown;
  return true;
}

std::vector<Capture*> DeepStacks::sample(std::span<Capture* const> captures, Pause& pause) {
  std::vector<Capture*> left;
  if (captures.empty()) return left;
  preempt(captures);
  const TimePoint start = pause.tracer().now();
  bool has_preempted = false;
  for (Capture* const capture : captures) {
    if (!is_running(pause.inspect(*capture))) continue;
    has_preempted = true;
    if (!copy_if_off_core(*capture, pause)) left.push_back(capture);
  }
  preemption_.give_back();
  if (has_preempted) longest_ = std::max<Duration>(longest_, pause.tracer().now() - start);
  return left;
}

// It has to leave a core once before its registers are known. If it shares ours, it gets that while we sleep.
//
// It was found running, so a short sleep that it has begun since is passed over, or sleeps would count twice.
void DeepStacks::retake(Capture& capture, Pause& pause) {
  int sleeps_to_pass = 3;
  Tracer& tracer = pause.tracer();
  const TimePoint start = tracer.now();
  for (Duration nap = 50us; tracer.now() - start < kLongestRetake; nap = std::min<Duration>(2 * nap, 4ms)) {
    preempt(std::array{&capture});
    const TimePoint preempted = tracer.now();
    const bool passes = sleeps_to_pass > 0 && has_gone_to_sleep(*watches_.at(capture.thread->key()).switches);
    const bool is_copied = !passes && copy_if_off_core(capture, pause);
    preemption_.give_back();
    longest_ = std::max<Duration>(longest_, tracer.now() - preempted);
    if (is_copied) return;
    if (passes) {
      --sleeps_to_pass;
      tracer.sleep(nap);
      continue;
    }
    const char state = capture.thread->probe().read_state();
    if (state != 'R') {
      // Unless it has ended, it has gone to sleep before it was watched. It is then sampled as a sleeper.
      Capture asleep({capture.process, capture.thread});
      if (pause.inspect(asleep) != ThreadAction::kRecordSleep) return;
      capture.snapshot = std::move(asleep.snapshot);
      capture.sleeper = std::move(asleep.sleeper);
      capture.is_in_kernel.reset();
      return;
    }
    tracer.sleep(nap);
  }
}

void DeepStacks::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) watches_.erase(key);
}

}  // namespace pausestack::sampler
