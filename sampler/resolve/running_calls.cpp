#include "sampler/resolve/running_calls.h"

#include <cerrno>
#include <cmath>
#include <cstring>

#include "report/knowledge/name_pattern.h"
#include "sampler/model/call_arguments.h"

namespace pausestack::sampler {
namespace {

// On x86 the kernel keeps this as a call's result until there is one.
constexpr int64_t kNoResult = -ENOSYS;

// Where a helper makes the call, only its caller's name is left to go by.
std::string_view name_of_wrapper(std::string_view function) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 22> kCalls = {{
      {"read", "read"},     {"readv", "readv"},         {"pread", "pread64"},   {"pread64", "pread64"},
      {"write", "write"},   {"writev", "writev"},       {"pwrite", "pwrite64"}, {"pwrite64", "pwrite64"},
      {"open", "openat"},   {"open64", "openat"},       {"openat", "openat"},   {"openat64", "openat"},
      {"recv", "recvfrom"}, {"recvfrom", "recvfrom"},   {"recvmsg", "recvmsg"}, {"send", "sendto"},
      {"sendto", "sendto"}, {"sendmsg", "sendmsg"},     {"close", "close"},     {"connect", "connect"},
      {"fsync", "fsync"},   {"fdatasync", "fdatasync"},
  }};
  for (const std::string_view prefix : {"__GI_", "__libc_", "__"}) {
    if (function.starts_with(prefix)) function.remove_prefix(prefix.size());
  }
  const auto* const found = std::ranges::find(kCalls, function, &decltype(kCalls)::value_type::first);
  return found != kCalls.end() ? found->second : std::string_view();
}

// The code before the call has several numbers, or none for 0. The right one's call is named like its wrapper.
std::string_view name_in_code(const ProcessView& process, uint64_t pc, std::string_view function) {
  constexpr size_t kStem = 4;  // As "open64" makes openat.
  std::vector<uint32_t> numbers = process.architecture().instructions.system_call_numbers(*process.memory(), pc);
  numbers.push_back(0);
  for (const uint32_t number : numbers) {
    const std::string_view name = system_call_name(process.architecture(), number);
    const size_t at = function.find(name.substr(name.starts_with("new") ? 3 : 0, kStem));
    if (at == 0 || (at != std::string_view::npos && function[at - 1] == '_')) return name;
  }
  return {};
}

}  // namespace

// "__x64_sys_newfstat", or "__do_sys_newfstat" if that has only jumped there.
std::string_view RunningCalls::name_in_kernel(std::span<const uint64_t> kernel_stack) const {
  constexpr size_t kOutermost = 8;
  static const report::NamePatterns kEntries(report::Match::kPrefix,
                                             {"__x64_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_"});
  for (const uint64_t address : kernel_stack.last(std::min(kernel_stack.size(), kOutermost))) {
    std::string_view name = host_->kernel_function(address - 1);
    if (!kEntries.match(name)) continue;
    name = name.substr(0, name.find('.')).substr(name.find("_sys_") + 5);
    if (name.starts_with("new") && name != "newfstatat") name.remove_prefix(3);
    return name == "sendfile64" ? "sendfile" : name;
  }
  return {};
}

// perf gives the registers with which the call was made, but on x86 not its number.
std::optional<CallExit> RunningCalls::find_call(const ThreadSnapshot& thread, report::Id stack,
                                                const Wrapper& wrapper) {
  const unwind::Architecture& architecture = thread.process->architecture();
  const auto value_of = [&](unsigned reg) { return thread.registers.get(reg).value_or(kLostArgument); };
  const uint64_t pc = value_of(architecture.program_counter);
  const auto [entry, is_new] = sites_.try_emplace(stack);
  Site& site = entry->second;
  if (is_new) {
    site.follows_call =
        architecture.instructions.is_system_call(*thread.process->memory(), pc - architecture.system_call_size);
    if (site.follows_call && wrapper.is_innermost) site.name = name_in_code(*thread.process, pc, wrapper.name);
    // A 32-bit program's wrappers make other calls than their names say.
    if (site.follows_call && !wrapper.is_innermost && architecture.word_size == 8)
      site.name = name_of_wrapper(wrapper.name);
  }
  if (!site.follows_call) return std::nullopt;
  if (const std::string_view name = name_in_kernel(thread.kernel_stack); !name.empty()) site.name = name;
  if (const std::optional<unsigned> number = architecture.system_call_number)
    site.name = system_call_name(architecture, static_cast<int32_t>(value_of(*number)));
  if (site.name.empty()) return std::nullopt;

  CallExit exit{.call = {site.name}, .result = architecture.as_signed(value_of(architecture.result_register))};
  std::ranges::transform(architecture.system_call_arguments, exit.call.arguments.begin(), value_of);
  if (architecture.system_call_arguments[0] != architecture.result_register) return exit;
  if (thread.mode == report::Mode::kKernel) {
    exit.result = kNoResult;
  } else {
    exit.call.arguments[0] = kLostArgument;
  }
  return exit;
}

// Outside the copied stack, the thread may have put other data in the path's place by now, even a secret. But the path
// is there for at least the part of the time that the call takes. So a text is the path if it has been found so often,
// and nothing else ever, that chance cannot have hidden another.
std::string RunningCalls::path_at(const ThreadSnapshot& thread, MemoryRange range, report::Id stack, uint64_t pause) {
  constexpr double kChanceOfError = 1e-5;
  constexpr double kSurestShare = 0.8;
  const auto text_in = [&](const unwind::Memory& memory) {
    return std::string(unwind::string_at(memory.read_buffer(range.address, range.size).bytes(), 0));
  };
  if (!thread.stack.from(range.address).empty()) return text_in(thread.stack);
  const Mapping* mapping = mapping_from(thread.process->mappings(), range.address);
  if (mapping != nullptr && mapping->start <= range.address && mapping->inode != 0 && !mapping->writable)
    return text_in(*thread.process->memory());

  LatePath& known = paths_[stack];
  if (known.has_changed) return {};
  std::string text = text_in(*thread.process->memory());
  if (known.readings++ == 0) known = {text, pause, 1};
  known.has_changed = text != known.text;
  const auto readings = static_cast<double>(known.readings);
  const double share = std::min(readings / static_cast<double>(pause - known.first_pause + 1), kSurestShare);
  return !known.has_changed && std::pow(1 - share, readings) <= kChanceOfError ? text : "";
}

std::string RunningCalls::descriptor_text(const ThreadSnapshot& thread, const SystemCall& call) const {
  const int fd = call.name == "lseek" ? call.integer(0) : descriptor_of(call).value_or(-1);
  if (fd < 0) return {};
  const Program& program = thread.process->program();
  const std::string link = host_->descriptor({program.pid, thread.tid, program.has_inner_ids}, fd).link;
  return link.starts_with("socket:") ? "socket" : link;
}

void RunningCalls::describe(const ThreadSnapshot& thread, report::Id stack, const Wrapper& wrapper, uint64_t pause,
                            report::Operation& operation) {
  constexpr int64_t kLeastInternalError = 512;
  const std::optional<CallExit> exit = thread.call_exit ? thread.call_exit : find_call(thread, stack, wrapper);
  if (!exit) return;
  const SystemCall& call = exit->call;
  operation.call = call.name;
  const std::optional<MemoryRange> path = path_of(call);
  operation.object = path ? path_at(thread, *path, stack, pause) : descriptor_text(thread, call);
  if (call.is_any({"write", "pwrite64", "sendto"})) operation.bytes = call.arguments[2];
  // A stop may have cut the call short.
  operation.has_returned = exit->result != kNoResult && exit->result != -EINTR && exit->result > -kLeastInternalError;
  const char* error =
      operation.has_returned && exit->result < 0 ? strerrorname_np(static_cast<int>(-exit->result)) : nullptr;
  if (error != nullptr) operation.error = error;
}

}  // namespace pausestack::sampler
