#include "sampler/capture/tracer.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <system_error>

#include "sampler/capture/interrupted_call.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 20ms;
constexpr Duration kSpin = 40us;
constexpr Duration kLongestWakeUp = 100us;
constexpr Duration kPollPeriod = 2ms;
constexpr uint64_t kCodeSegment32 = 0x23;

thread_local Tracer* own_tracer = nullptr;

// Looking without reaping matters: once reaped, a signal's stop would lose the signal if we died.
int peek(pid_t tid, siginfo_t& info) {
  info.si_pid = 0;
  return waitid(P_PID, tid, &info, WSTOPPED | WEXITED | __WALL | WNOHANG | WNOWAIT);
}

void decode_registers(const user_regs_struct& regs, StoppedThread& thread) {
  const bool is_32_bit = regs.cs == kCodeSegment32;
  const unwind::Architecture& architecture = is_32_bit ? unwind::kI386 : unwind::kAmd64;
  using Values = std::array<uint64_t, unwind::Registers::kCount>;
  const Values values =
      is_32_bit ? Values{regs.rax, regs.rcx, regs.rdx, regs.rbx, regs.rsp, regs.rbp, regs.rsi, regs.rdi, regs.rip}
                : Values{regs.rax, regs.rdx, regs.rcx, regs.rbx, regs.rsi, regs.rdi, regs.rbp, regs.rsp, regs.r8,
                         regs.r9,  regs.r10, regs.r11, regs.r12, regs.r13, regs.r14, regs.r15, regs.rip};
  for (unsigned reg = 0; reg <= architecture.program_counter; ++reg)
    thread.registers.set(reg, architecture.truncate(values[reg]));
  thread.thread_pointer = is_32_bit ? regs.gs_base : regs.fs_base;
  const auto number = static_cast<int32_t>(regs.orig_rax);
  if (number < 0) return;
  thread.call = {system_call_name(architecture, number)};
  for (size_t i = 0; i < thread.call->arguments.size(); ++i) {
    thread.call->arguments[i] = architecture.truncate(values[argument_registers(architecture)[i]]);
  }
  thread.result = is_32_bit ? static_cast<int32_t>(regs.rax) : static_cast<int64_t>(regs.rax);
}

}  // namespace

// While threads are held a timer sends us SIGCONT. That undoes a SIGSTOP, which could not be blocked and would
// leave the target stopped for as long as we are.
Tracer::Tracer() {
  own_tracer = this;
  tracees_.reserve(64);
  struct sigaction action {};
  action.sa_handler = on_tick;
  action.sa_flags = SA_RESTART;
  sigaction(SIGCONT, &action, nullptr);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGCONT;
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "timer_create");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCONT);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

Tracer::~Tracer() {
  timer_delete(timer_);
  own_tracer = nullptr;
}

// The tick also breaks a deadlock. An exec kills its sibling threads and waits for us to reap those that we hold,
// while our next PTRACE_SEIZE waits for the exec.
void Tracer::on_tick(int /*signal*/) {
  if (own_tracer == nullptr || own_tracer->is_seizing_ == 0) return;
  const int saved = errno;
  for (const Tracee& tracee : own_tracer->tracees_) {
    siginfo_t info;
    if (tracee.is_leader || peek(tracee.thread.tid, info) != 0 || info.si_pid == 0 || info.si_code == CLD_TRAPPED)
      continue;
    waitid(P_PID, tracee.thread.tid, &info, WEXITED | __WALL | WNOHANG);
  }
  errno = saved;
}

// Time spent queueing for a processor, or finishing a call, is not time that we held it.
void Tracer::Tracee::ran_until(TimePoint time) { held_since = std::max(held_since, time - kLongestWakeUp); }

void Tracer::set_tick(Duration period) const {
  const itimerspec setting{to_timespec(period), to_timespec(period)};
  timer_settime(timer_, 0, &setting, nullptr);
}

Pause::~Pause() {
  release([](const StoppedThread& /*thread*/) {}, false);
  abandon([](size_t /*tag*/) { return true; });
  // A spent tracer may still hold a thread, until it exits.
  if (tick_set_at_ && !tracer_.is_spent_) tracer_.set_tick({});
  tracer_.tracees_.clear();
}

// The tick is only for when we are not running: SIGCONT also discards a Ctrl-Z that has not been read yet.
void Pause::put_off_tick(TimePoint now) {
  if (tick_set_at_ && now - *tick_set_at_ < kTick / 8) return;
  tracer_.set_tick(kTick);
  tick_set_at_ = now;
}

int Pause::request(const Request& request, const std::function<bool()>& is_ours) {
  put_off_tick(Clock::now());
  tracer_.is_seizing_ = 1;
  const bool is_seized = ptrace(PTRACE_SEIZE, request.tid, nullptr, nullptr) == 0;
  tracer_.is_seizing_ = 0;
  if (!is_seized) return errno;
  Tracer::Tracee& tracee = tracer_.tracees_.emplace_back(Tracer::Tracee{
      {.tid = request.tid, .tag = request.tag}, request.is_leader, request.had_been_asleep, Tracer::Phase::kRequested});
  ++holding_;
  ++waiting_;
  const bool is_right_thread = is_ours();
  tracee.held_since = Clock::now();
  if (!is_right_thread || ptrace(PTRACE_INTERRUPT, request.tid, nullptr, nullptr) != 0) {
    give_up(tracee);
    return ESRCH;
  }
  first_request_ = first_request_.value_or(tracee.held_since);
  return 0;
}

void Pause::poll(Tracer::Tracee& tracee) {
  const pid_t tid = tracee.thread.tid;
  const TimePoint now = Clock::now();
  siginfo_t info;
  // A thread that execs takes its leader's id, and is then no child under its own.
  if (peek(tid, info) != 0) return give_up(tracee);
  if (info.si_pid == 0) return tracee.ran_until(now);
  user_regs_struct regs{};
  if (info.si_code != CLD_TRAPPED || ptrace(PTRACE_GETREGS, tid, nullptr, &regs) != 0) return give_up(tracee);

  const bool is_event = info.si_status >> 8 != 0;
  const bool is_job_control_stop = is_event && (info.si_status & 0xff) != SIGTRAP;
  tracee.signal = is_event ? 0 : info.si_status;
  tracee.phase = Tracer::Phase::kStopped;
  --waiting_;
  StoppedThread& thread = tracee.thread;
  decode_registers(regs, thread);
  if (thread.call && !is_job_control_stop && should_restart(*thread.call, thread.result, tracee.had_been_asleep)) {
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }
  tracee.time_to_stop = std::min<Duration>(now - tracee.held_since, kLongestWakeUp);
}

void Pause::wait_for(size_t most_waiting, TimePoint deadline, bool may_spin) {
  const TimePoint spin_until = may_spin ? Clock::now() + kSpin : TimePoint();
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  while (waiting_ > 0) {
    for (Tracer::Tracee& tracee : std::span(tracer_.tracees_).subspan(first_open_)) {
      if (tracee.phase == Tracer::Phase::kRequested) poll(tracee);
    }
    const TimePoint now = Clock::now();
    if (waiting_ <= most_waiting || now >= deadline) return;
    put_off_tick(now);
    const timespec patience = to_timespec(std::min<Duration>(deadline - now, kPollPeriod));
    if (now < spin_until) continue;
    sigtimedwait(&child, nullptr, &patience);
    // Any stop would have ended that wait.
    const TimePoint woken = Clock::now();
    for (Tracer::Tracee& tracee : std::span(tracer_.tracees_).subspan(first_open_)) {
      if (tracee.phase == Tracer::Phase::kRequested) tracee.ran_until(woken);
    }
  }
}

void Pause::release(const std::function<void(const StoppedThread&)>& read, bool together) {
  const std::span<Tracer::Tracee> open = std::span(tracer_.tracees_).subspan(first_open_);
  for (Tracer::Tracee& tracee : open) {
    if (tracee.phase != Tracer::Phase::kStopped) continue;
    read(tracee.thread);
    if (!together) detach(tracee);
  }
  for (Tracer::Tracee& tracee : open) {
    if (tracee.phase == Tracer::Phase::kStopped) detach(tracee);
  }
  while (first_open_ < tracer_.tracees_.size() && tracer_.tracees_[first_open_].phase == Tracer::Phase::kDone)
    ++first_open_;
}

// Detaching, unlike PTRACE_CONT, leaves a thread that job control had stopped as it was.
void Pause::detach(Tracer::Tracee& tracee) {
  tracer_.is_spent_ |= ptrace(PTRACE_DETACH, tracee.thread.tid, nullptr, static_cast<long>(tracee.signal)) != 0;
  tracee.phase = Tracer::Phase::kDone;
  --holding_;
  last_release_ = Clock::now();
  longest_hold_ = std::max<Duration>(longest_hold_, last_release_ - tracee.held_since);
  longest_loss_ = std::max<Duration>(longest_loss_, last_release_ - tracee.held_since + tracee.time_to_stop);
}

void Pause::abandon(const std::function<bool(size_t)>& is_hopeless) {
  for (Tracer::Tracee& tracee : tracer_.tracees_) {
    if (tracee.phase != Tracer::Phase::kRequested || !is_hopeless(tracee.thread.tag)) continue;
    // It may have stopped while it was being judged, in a call that then needs restarting.
    poll(tracee);
    if (tracee.phase == Tracer::Phase::kStopped) detach(tracee);
    if (tracee.phase == Tracer::Phase::kRequested) give_up(tracee);
  }
}

void Pause::give_up(Tracer::Tracee& tracee) {
  tracee.phase = Tracer::Phase::kDone;
  --holding_;
  --waiting_;
  last_release_ = Clock::now();
  tracer_.is_spent_ = true;
}

unwind::Buffer Pause::vector_registers(pid_t tid) {
  user_fpregs_struct regs{};
  if (ptrace(PTRACE_GETFPREGS, tid, nullptr, &regs) != 0) return {};
  unwind::Buffer buffer(sizeof regs.xmm_space);
  std::memcpy(buffer.writable().data(), regs.xmm_space, buffer.size());
  return buffer;
}

}  // namespace pausestack::sampler
