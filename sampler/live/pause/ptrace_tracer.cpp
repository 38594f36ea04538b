#include "sampler/live/pause/ptrace_tracer.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "sampler/live/pause/host_registers.h"

namespace pausestack::sampler {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(20);

thread_local PtraceTracer* own_tracer = nullptr;

// Looking without reaping matters: once reaped, a signal's stop would lose the signal if we died.
int peek(pid_t tid, siginfo_t& info) {
  info.si_pid = 0;
  return waitid(P_PID, tid, &info, WSTOPPED | WEXITED | __WALL | WNOHANG | WNOWAIT);
}

}  // namespace

// While threads are held a timer sends us SIGCONT. That undoes a SIGSTOP, which could not be blocked and would
// leave the target stopped for as long as we are.
PtraceTracer::PtraceTracer() {
  own_tracer = this;
  seized_siblings_.reserve(64);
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

PtraceTracer::~PtraceTracer() {
  timer_delete(timer_);
  own_tracer = nullptr;
}

// The tick also breaks a deadlock. An exec kills its sibling threads and waits for us to reap those that we hold,
// while our next PTRACE_SEIZE waits for the exec.
void PtraceTracer::on_tick(int /*signal*/) {
  if (own_tracer == nullptr || own_tracer->is_seizing_ == 0) return;
  const int saved = errno;
  for (const pid_t tid : own_tracer->seized_siblings_) {
    siginfo_t info;
    const bool has_died = peek(tid, info) == 0 && info.si_pid != 0 && info.si_code != CLD_TRAPPED;
    if (has_died) waitid(P_PID, tid, &info, WEXITED | __WALL | WNOHANG);
  }
  errno = saved;
}

void PtraceTracer::set_tick(Duration period) const {
  const itimerspec setting{to_timespec(period), to_timespec(period)};
  timer_settime(timer_, 0, &setting, nullptr);
}

// The tick is only for when we are not running: SIGCONT also discards a Ctrl-Z that has not been read yet.
void PtraceTracer::put_off_tick() {
  const TimePoint time = now();
  if (tick_set_at_ && time - *tick_set_at_ < kTick / 8) return;
  set_tick(kTick);
  tick_set_at_ = time;
}

int PtraceTracer::seize(pid_t tid, bool is_leader) {
  put_off_tick();
  is_seizing_ = 1;
  const bool is_seized = ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) == 0;
  is_seizing_ = 0;
  if (!is_seized) return errno;
  if (!is_leader) seized_siblings_.push_back(tid);
  return 0;
}

bool PtraceTracer::interrupt(pid_t tid) { return ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0; }

TraceEvent PtraceTracer::poll(pid_t tid) {
  siginfo_t info;
  // A thread that execs takes its leader's id, and is then no child under its own.
  if (peek(tid, info) != 0) return {TraceEvent::Kind::kLost};
  if (info.si_pid == 0) return {};
  const std::optional<StoppedThread> thread = info.si_code == CLD_TRAPPED ? host_registers().read(tid) : std::nullopt;
  if (!thread) return {TraceEvent::Kind::kLost};
  const bool is_for_signal = info.si_status >> 8 == 0;
  if (is_for_signal) return {TraceEvent::Kind::kStopped, info.si_status, *thread};
  const bool is_ours = (info.si_status & 0xff) == SIGTRAP;
  return {is_ours ? TraceEvent::Kind::kStopped : TraceEvent::Kind::kJobControlStop, 0, *thread};
}

void PtraceTracer::restart_call(pid_t tid, const SystemCall& call) { host_registers().restart_call(tid, call); }

std::optional<uint64_t> PtraceTracer::last_first_argument(pid_t tid) {
  return host_registers().last_first_argument(tid);
}

unwind::Buffer PtraceTracer::vector_registers(pid_t tid) { return host_registers().read_vectors(tid); }

// Detaching, unlike PTRACE_CONT, leaves a thread that job control had stopped as it was.
void PtraceTracer::detach(pid_t tid, int signal) {
  if (ptrace(PTRACE_DETACH, tid, nullptr, static_cast<long>(signal)) != 0) must_exit_ = true;
}

void PtraceTracer::end_pause() {
  // A tracer that must exit may still hold a thread until it has.
  if (tick_set_at_ && !must_exit_) set_tick({});
  tick_set_at_.reset();
  seized_siblings_.clear();
}

void PtraceTracer::sleep(Duration time) { std::this_thread::sleep_for(time); }

void PtraceTracer::await_event(Duration time) {
  put_off_tick();
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec patience = to_timespec(time);
  sigtimedwait(&child, nullptr, &patience);
}

}  // namespace pausestack::sampler
