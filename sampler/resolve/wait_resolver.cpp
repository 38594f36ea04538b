#include "sampler/resolve/wait_resolver.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/knowledge/known_functions.h"
#include "unwind/symbols/symbolizer.h"

namespace pausestack::sampler {
namespace {

using report::Role;
using report::WaitKind;

constexpr size_t kMostOwners = 64;
constexpr Duration kFirstRenewal = std::chrono::milliseconds(150);

Waiter waiter_of(const ThreadSnapshot& thread) {
  const Program& program = thread.process->program();
  return {program.pid, thread.tid, program.has_inner_ids};
}

std::vector<pid_t> users_of_socket(HostView& host, uint64_t inode) {
  return inode == 0 ? std::vector<pid_t>() : host.users_of(fmt::format("socket:[{}]", inode), HostView::Access::kAny);
}

// What the library's functions say about a futex whose layout is not known.
WaitKind kind_by_functions(std::span<const std::string_view> functions) {
  constexpr std::array<std::pair<Role, WaitKind>, 6> kKinds = {{{Role::kConditionWait, WaitKind::kCondition},
                                                                {Role::kSemaphoreWait, WaitKind::kSemaphore},
                                                                {Role::kBarrierWait, WaitKind::kBarrier},
                                                                {Role::kRwlockWait, WaitKind::kRwlock},
                                                                {Role::kMutexWait, WaitKind::kMutex},
                                                                {Role::kJoinWait, WaitKind::kJoin}}};
  for (const std::string_view function : functions) {
    for (const auto& [role, kind] : kKinds) {
      if (has_role(function, role)) return kind;
    }
  }
  return WaitKind::kFutex;
}

std::string futex_object(const report::Wait& wait, uint64_t address, const unwind::AddressSpace& space,
                         std::span<const std::string_view> functions) {
  if (wait.kind == WaitKind::kJoin)
    return wait.owners.empty() ? "a thread" : fmt::format("thread {}", wait.owners.front().tid);
  const auto takes_python_lock = [](std::string_view function) { return has_role(function, Role::kPythonLockWait); };
  if (wait.kind == WaitKind::kCondition && std::ranges::any_of(functions, takes_python_lock))
    return std::string(report::kPythonLock);
  const std::string variable = unwind::variable_name(space, address);
  return variable.empty() ? fmt::format("{:#x}", address) : variable;
}

}  // namespace

std::optional<report::Wait> WaitResolver::resolve(const ThreadSnapshot& thread, const unwind::AddressSpace& space,
                                                  std::span<const std::string_view> functions, Duration time) {
  forget(thread.key);
  if (!thread.wait) return std::nullopt;
  const WaitEvidence& evidence = *thread.wait;
  report::Wait wait{.kind = WaitKind::kKernel};
  if (evidence.call && evidence.call->name == "futex") {
    wait = resolve_futex(evidence, thread, space, functions);
  } else if (evidence.call) {
    BlockedCall call = read_blocked_call(evidence, space.architecture());
    wait = resolve_call(call, waiter_of(thread));
    if (call.may_have_peers()) {
      call.wait.channel = evidence.channel;
      call.wait.kernel_stack = evidence.kernel_stack;
      long_waits_.emplace(thread.key, LongWait{std::move(call), waiter_of(thread), time, time + kFirstRenewal});
    }
  }
  wait.channel = evidence.channel;
  wait.kernel_stack = evidence.kernel_stack;
  return wait;
}

std::vector<std::pair<uint64_t, report::Wait>> WaitResolver::end_pause(Duration time) {
  lock_owners_.end_pause();
  std::vector<std::pair<uint64_t, report::Wait>> renewed;
  for (auto& [key, long_wait] : long_waits_) {
    if (time < long_wait.due) continue;
    long_wait.due = 2 * time - long_wait.since;
    report::Wait wait = resolve_call(long_wait.call, long_wait.waiter);
    // If there is nobody, the wait may have ended since the pause.
    if (!wait.owners.empty() || wait.far_end == report::FarEnd::kServer) renewed.emplace_back(key, std::move(wait));
  }
  return renewed;
}

report::Wait WaitResolver::resolve_futex(const WaitEvidence& evidence, const ThreadSnapshot& thread,
                                         const unwind::AddressSpace& space,
                                         std::span<const std::string_view> functions) {
  const FutexWait futex =
      classify_futex(evidence.call.value_or(SystemCall()), evidence.pc, space.architecture(), *evidence.memory);
  report::Wait wait{.kind = futex.kind, .call = "futex", .timed = futex.timed};
  lock_owners_.add_owner(futex, evidence.owner, *thread.process, waiter_of(thread), wait);
  if (wait.kind == WaitKind::kFutex) wait.kind = kind_by_functions(functions);
  wait.object = futex_object(wait, futex.address, space, functions);
  return wait;
}

report::Wait WaitResolver::resolve_call(const BlockedCall& call, const Waiter& waiter) {
  report::Wait wait = call.wait;
  std::vector<pid_t> others;
  if (wait.kind == WaitKind::kPoll) {
    const PollSets::Description& polled = poll_sets_.describe(call, waiter);
    wait.object = polled.text;
    wait.far_end = polled.far_end;
    wait.has_more_descriptors = polled.has_more;
    others = users_of_socket(host_, polled.peer);
  } else if (call.child && *call.child != 0 && !waiter.has_inner_ids) {
    others = {*call.child};
  } else if (call.child) {
    others = host_.children(waiter, *call.child);
  } else if (call.descriptor) {
    others = find_peers(call, *call.descriptor, waiter, wait);
  }
  others.erase(std::unique(others.begin(), others.end()), others.end());
  for (const pid_t pid : std::span(others).first(std::min(others.size(), kMostOwners)))
    wait.owners.push_back({pid, 0, pid == waiter.pid ? "" : host_.command_line(pid)});
  return wait;
}

// Also sharpens the wait's kind and object.
std::vector<pid_t> WaitResolver::find_peers(const BlockedCall& call, const Descriptor& descriptor, const Waiter& waiter,
                                            report::Wait& wait) {
  using Access = HostView::Access;
  if (descriptor.link.empty() || host_.descriptor(waiter, descriptor.fd) != descriptor) return {};
  if (call.wanted_lock) return host_.lock_holders(waiter, descriptor, *call.wanted_lock);
  if (wait.kind == WaitKind::kFile && descriptor.link.starts_with('/') && host_.is_fifo(waiter, descriptor.fd))
    wait.kind = WaitKind::kPipe;
  if (wait.kind == WaitKind::kPipe)
    return host_.users_of(descriptor.link, wait.writing ? Access::kReading : Access::kWriting);
  const std::optional<Socket> socket = wait.kind == WaitKind::kSocket ? host_.socket(waiter, descriptor) : std::nullopt;
  if (!socket) return {};
  wait.object = socket->text;
  if (socket->far_end != report::FarEnd::kUnknown) wait.far_end = socket->far_end;
  return users_of_socket(host_, socket->peer);
}

}  // namespace pausestack::sampler
