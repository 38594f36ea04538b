#include "tests/sampler/fake_kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "sampler/live/pause/evidence.h"
#include "sampler/model/interrupted_call.h"
#include "unwind/arch/x86/x86.h"

namespace pausestack::test {
namespace {

using Activity = FakeThread::Activity;

constexpr pid_t kFakePid = 100;
constexpr uint64_t kFakeStackSize = 0x1000;

uint64_t fake_stack_of(pid_t tid) { return static_cast<uint64_t>(tid) << 20U; }
uint64_t fake_sp(const FakeThread& thread) { return fake_stack_of(thread.tid) + 0x400 + 16 * thread.place; }

// To a call, a stop is a signal.
void come_to_stop(FakeThread& thread) {
  if (thread.call && thread.result == 0) thread.result = -EINTR;
  thread.is_stopped = true;
  thread.is_asked_to_stop = false;
  ++thread.stops;
  ++thread.switches;
}

}  // namespace

void FakeThread::run(uint64_t where) {
  if (is_stopped || activity == Activity::kDead) return;
  if (is_asked_to_stop) return get_processor();
  runs += activity == Activity::kRunning ? 0 : 1;
  activity = Activity::kRunning;
  place = where;
  call.reset();
}

void FakeThread::sleep(uint64_t where, int number, std::array<uint64_t, 6> with, Activity how) {
  if (is_stopped || activity == Activity::kDead) return;
  if (is_asked_to_stop && how == Activity::kSleeping) return get_processor();
  runs += activity == Activity::kRunning ? 0 : 1;
  ++switches;
  activity = how;
  place = where;
  call = number;
  arguments = with;
  result = 0;
}

void FakeThread::get_processor() {
  if (is_stopped || activity == Activity::kDead) return;
  runs += activity == Activity::kRunning ? 0 : 1;
  activity = Activity::kRunning;
  if (is_asked_to_stop) come_to_stop(*this);
}

class FakeKernel::View final : public sampler::ProcessView {
 public:
  View() {
    program_.pid = kFakePid;
    for (pid_t tid = kFakePid; tid < kFakePid + 8; ++tid)
      mappings_.push_back({.start = fake_stack_of(tid),
                           .end = fake_stack_of(tid) + kFakeStackSize,
                           .readable = true,
                           .writable = true});
  }
  [[nodiscard]] const sampler::Program& program() const override { return program_; }
  [[nodiscard]] const unwind::Architecture& architecture() const override { return unwind::kAmd64; }
  [[nodiscard]] std::shared_ptr<const unwind::Memory> memory() const override { return nullptr; }
  [[nodiscard]] bool holds_still() const override { return false; }
  [[nodiscard]] const std::vector<sampler::Mapping>& mappings() const override { return mappings_; }
  [[nodiscard]] const std::vector<sampler::CodeMapping>& code() const override { return code_; }
  [[nodiscard]] unwind::FileDescriptor open_file(const std::string& /*path*/) const override { return {}; }

 private:
  sampler::Program program_;
  std::vector<sampler::Mapping> mappings_;
  std::vector<sampler::CodeMapping> code_;
};

class FakeKernel::Probe final : public sampler::ThreadProbe, private unwind::Memory {
 public:
  Probe(FakeKernel& kernel, pid_t tid) : kernel_(kernel), tid_(tid) {}

  sampler::Duration run_time() const override { return kernel_.threads_.at(tid_).run_time; }

  std::optional<uint64_t> run_count() override {
    const FakeThread& thread = kernel_.serve(Request::kRunCount, tid_);
    return is_there(thread) ? std::optional(thread.runs) : std::nullopt;
  }

  std::optional<std::string_view> read_syscall() override {
    const FakeThread& thread = kernel_.serve(Request::kSyscallFile, tid_);
    if (!is_there(thread)) return std::nullopt;
    if (letter_of(thread) == 'R') return "running\n";
    const std::string call =
        thread.call ? fmt::format("{} {:#x}", *thread.call, fmt::join(thread.arguments, " ")) : "-1";
    text_ = fmt::format("{} {:#x} {:#x}\n", call, fake_sp(thread), thread.place);
    return text_;
  }

  std::optional<sampler::Stat> read_stat() override {
    const FakeThread& thread = kernel_.serve(Request::kStat, tid_);
    if (!is_there(thread)) return std::nullopt;
    return sampler::Stat{.name = "fake", .state = letter_of(thread), .image = {0x1000, 0x2000, 0x3000}};
  }

  std::optional<sampler::Status> read_status() override {
    const FakeThread& thread = kernel_.threads_.at(tid_);
    if (!is_there(thread)) return std::nullopt;
    return sampler::Status{.tracer = thread.other_tracer, .voluntary_switches = thread.switches};
  }

  std::string read_descriptor(int /*fd*/) override { return "socket:[1]"; }
  std::string read_wait_channel() override { return "fake_wait"; }
  std::vector<std::string> read_kernel_stack() override { return {}; }
  [[nodiscard]] const unwind::Memory& memory() const override { return *this; }

 private:
  static bool is_there(const FakeThread& thread) {
    return thread.activity != Activity::kDead && !thread.has_lost_its_id;
  }

  static char letter_of(const FakeThread& thread) {
    if (thread.is_stopped) return 't';
    if (thread.activity == Activity::kSleeping) return 'S';
    return thread.activity == Activity::kUninterruptible ? 'D' : 'R';
  }

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override {
    std::array<uint8_t, kFakeStackSize> page{};
    const uint64_t start = address & -kFakeStackSize;
    if (start == fake_stack_of(tid_)) {
      const FakeThread& thread = kernel_.serve(Request::kStack, tid_);
      std::memcpy(&page.at(fake_sp(thread) - start), &thread.place, sizeof thread.place);
    } else if (start == kMutex) {
      std::memcpy(page.data(), kernel_.mutex_.data(), sizeof kernel_.mutex_);
    } else {
      return 0;
    }
    const unwind::Bytes bytes = unwind::slice(page, address - start, out.size());
    std::ranges::copy(bytes, out.begin());
    return bytes.size();
  }

  FakeKernel& kernel_;
  pid_t tid_;
  std::string text_;
};

FakeKernel::FakeKernel(sampler::StopMode mode)
    : strategy_(sampler::make_strategy(mode)), view_(std::make_shared<View>()) {}
FakeKernel::~FakeKernel() { EXPECT_TRUE(hooks_.empty()) << "a race was never run"; }

FakeThread& FakeKernel::add_thread() {
  const auto tid = static_cast<pid_t>(kFakePid + threads_.size());
  live_threads_.try_emplace(tid, tid, std::make_unique<Probe>(*this, tid), requests_ == 0);
  threads_[tid].tid = tid;
  return threads_[tid];
}

// The word, the count of a recursive mutex, the owner and the count of users.
void FakeKernel::set_mutex_owner(pid_t tid) { mutex_ = {2, 0, static_cast<uint32_t>(tid), 1}; }

void FakeKernel::before(Request request, const FakeThread& thread, std::function<void()> act,
                        std::function<bool()> when) {
  hooks_.push_back({request, thread.tid, std::move(act), std::move(when)});
}

FakeThread& FakeKernel::serve(Request request, pid_t tid) {
  ++requests_;
  now_ += std::chrono::microseconds(3);
  const auto hook = std::ranges::find_if(
      hooks_, [&](const Hook& h) { return h.request == request && h.tid == tid && (!h.when || h.when()); });
  if (hook != hooks_.end()) {
    const std::function<void()> act = std::move(hook->act);
    hooks_.erase(hook);
    act();
  }
  FakeThread& thread = threads_.at(tid);
  if (on_request) on_request(request, thread);
  return thread;
}

sampler::Snapshot FakeKernel::take_pause() {
  pause_start_ = now_;
  std::vector<sampler::Member> members;
  for (auto& [tid, thread] : live_threads_) {
    if (!thread.is_gone()) members.push_back({this, &thread});
  }
  sampler::Pause pause({*this, layouts_, notes_, {}}, members, true);
  strategy_->take(pause);
  sampler::Snapshot snapshot;
  gather_evidence(pause, snapshot);
  return snapshot;
}

const sampler::ThreadState& FakeKernel::state_of(const FakeThread& thread) const {
  return live_threads_.at(thread.tid).state();
}

int FakeKernel::seize(pid_t tid, bool /*is_leader*/) {
  FakeThread& thread = serve(Request::kSeize, tid);
  if (thread.activity == Activity::kDead) return ESRCH;
  if (thread.other_tracer != 0) return EPERM;
  thread.is_seized = true;
  thread.is_abandoned = false;
  return 0;
}

bool FakeKernel::interrupt(pid_t tid) {
  FakeThread& thread = threads_.at(tid);
  EXPECT_TRUE(thread.is_seized);
  if (thread.activity == Activity::kDead) return false;
  thread.is_asked_to_stop = true;
  thread.stopped_at = now_;
  if (thread.activity == Activity::kRunning || thread.activity == Activity::kSleeping) thread.get_processor();
  return true;
}

sampler::TraceEvent FakeKernel::poll(pid_t tid) {
  using Kind = sampler::TraceEvent::Kind;
  FakeThread& thread = serve(Request::kPoll, tid);
  if (thread.activity == Activity::kDead) return {Kind::kLost};
  if (!thread.is_stopped) {
    thread.stopped_at = now_;
    return {};
  }
  sampler::StoppedThread stopped;
  stopped.registers.general.set(unwind::kAmd64.stack_pointer, fake_sp(thread));
  stopped.registers.general.set(unwind::kAmd64.program_counter, thread.place);
  if (thread.call)
    stopped.call = {{sampler::system_call_name(unwind::kAmd64, *thread.call), thread.arguments}, thread.result};
  return {thread.is_job_stopped ? Kind::kJobControlStop : Kind::kStopped, thread.pending_signal, stopped};
}

void FakeKernel::restart_call(pid_t tid, const sampler::SystemCall& /*call*/) {
  FakeThread& thread = threads_.at(tid);
  EXPECT_TRUE(thread.is_stopped || thread.activity == Activity::kDead);
  thread.result = sampler::kRestartUnlessHandled;
  ++thread.restarts;
}

void FakeKernel::detach(pid_t tid, int signal) {
  FakeThread& thread = serve(Request::kDetach, tid);
  EXPECT_TRUE(thread.is_stopped) << "only a stopped thread can be detached";
  thread.longest_stop = std::max<sampler::Duration>(thread.longest_stop, now_ - thread.stopped_at);
  thread.signals_given += signal != 0 && signal == thread.pending_signal ? 1 : 0;
  thread.is_seized = false;
  thread.is_stopped = false;
  if (thread.call && thread.result == sampler::kRestartUnlessHandled)
    return thread.sleep(thread.place, *thread.call, thread.arguments);
  thread.broken_calls += thread.call && thread.result == -EINTR ? 1 : 0;
  thread.call.reset();
}

// The exit of the tracing thread lets go of what it has abandoned.
void FakeKernel::end_pause() {
  for (auto& [tid, thread] : threads_) {
    EXPECT_TRUE(!thread.is_seized || thread.is_abandoned) << tid << " was left seized";
    thread.is_seized = false;
    thread.is_asked_to_stop = false;
    thread.is_stopped = false;
  }
}

std::optional<pid_t> FakeKernel::own_thread(pid_t inner_tid) {
  return threads_.contains(inner_tid) ? std::optional(inner_tid) : std::nullopt;
}

std::optional<uint64_t> place_of(const sampler::ThreadSnapshot& thread) {
  const std::optional<uint64_t> pc = thread.registers.get(unwind::kAmd64.program_counter);
  const std::optional<uint64_t> sp = thread.registers.get(unwind::kAmd64.stack_pointer);
  EXPECT_EQ(sp ? thread.stack.read_integer(*sp, 8) : std::nullopt, pc)
      << "the stack is of another place than the registers";
  return pc;
}

}  // namespace pausestack::test
