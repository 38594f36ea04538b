#include "sampler/live/strategies/perf_probe.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <system_error>

#include "sampler/live/pause/host_registers.h"
#include "sampler/os/fields.h"

namespace pausestack::sampler {
namespace {

constexpr size_t kDataSize = 64 << 10;
constexpr uint32_t kStackSize = kDataSize - 512;  // So that one sample fits.

size_t control_size() { return sysconf(_SC_PAGESIZE); }

FileDescriptor open_event(pid_t tid, bool with_kernel) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = 10'000;
  attributes.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = perf_register_mask();
  attributes.sample_stack_user = kStackSize;
  attributes.disabled = 1;
  attributes.exclude_kernel = with_kernel ? 0 : 1;
  return FileDescriptor(static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

class Ring final : public unwind::Memory {
 public:
  explicit Ring(unwind::Bytes data) : data_(data) {}
  [[nodiscard]] size_t read(uint64_t position, std::span<uint8_t> out) const override {
    const unwind::Bytes first = unwind::slice(data_, position % data_.size(), out.size());
    std::ranges::copy(unwind::slice(data_, 0, out.size() - first.size()), std::ranges::copy(first, out.begin()).out);
    return out.size();
  }

 private:
  unwind::Bytes data_;
};

// `position` is just past the record's header. The ABI comes first, then the registers, then the stack between its room
// and its size.
bool read_sample(const Ring& ring, uint64_t position, unwind::Registers& registers, unwind::CopiedMemory& stack) {
  const auto next_word = [&] { return ring.read_integer(std::exchange(position, position + 8), 8).value_or(0); };
  const uint64_t abi = next_word();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return false;
  std::vector<uint64_t> values(std::popcount(perf_register_mask()));
  std::ranges::generate(values, next_word);
  const PerfRegisters sampled = read_perf_registers(abi == PERF_SAMPLE_REGS_ABI_32, values);
  const uint64_t room = std::min<uint64_t>(next_word(), kStackSize);
  const uint64_t size = std::min(room, ring.read_integer(position + room, 8).value_or(0));
  registers = sampled.registers;
  stack.add(sampled.sp, ring.read_buffer(position, size));
  return true;
}

}  // namespace

std::unique_ptr<PerfProbe> PerfProbe::open(pid_t tid) {
  FileDescriptor event = open_event(tid, true);
  const bool sees_kernel = static_cast<bool>(event);
  if (!event) event = open_event(tid, false);
  if (!event) return nullptr;
  void* ring = mmap(nullptr, control_size() + kDataSize, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (ring == MAP_FAILED) {
    errno = ENOMEM;
    return nullptr;
  }
  return std::make_unique<PerfProbe>(std::move(event),
                                     std::span(static_cast<uint8_t*>(ring), control_size() + kDataSize), sees_kernel);
}

PerfProbe::~PerfProbe() { munmap(ring_.data(), ring_.size()); }

// REFRESH adds to the number of samples after which the event disables itself, so it is not repeated for one that
// never came.
void PerfProbe::arm() {
  unwind::Registers registers;
  unwind::CopiedMemory stale;
  take(registers, stale);
  ioctl(event_.get(), owes_sample_ ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH, owes_sample_ ? 0 : 1);
  owes_sample_ = true;
}

void PerfProbe::disarm() { ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0); }

bool PerfProbe::take(unwind::Registers& registers, unwind::CopiedMemory& stack) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(ring_.data());
  const uint64_t end = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  const Ring ring(ring_.subspan(control_size()));
  bool found = false;
  for (uint64_t position = control.data_tail; position < end && !found;) {
    const auto header = unwind::load<perf_event_header>(ring.read_buffer(position, sizeof(perf_event_header)).bytes())
                            .value_or(perf_event_header());
    if (header.type == PERF_RECORD_SAMPLE) {
      owes_sample_ = false;
      found = read_sample(ring, position + sizeof header, registers, stack);
    }
    position += std::max<uint64_t>(header.size, sizeof header);
  }
  std::atomic_ref(control.data_tail).store(end, std::memory_order_release);
  return found;
}

std::string explain_perf_refusal(int error, int paranoid_level) {
  const char* const start = "--stop none needs perf_event_open, ";
  if (error == ENOMEM)
    return fmt::format("{}whose buffers exceed kernel.perf_event_mlock_kb and `ulimit -l`. Raise either", start);
  if (error == ENOSYS || error == ENOENT)
    return fmt::format("{}which this kernel lacks (CONFIG_PERF_EVENTS) or a seccomp filter hides", start);
  if (error != EACCES && error != EPERM)
    return fmt::format("{}which failed: {}", start, std::generic_category().message(error));
  if (error == EACCES && paranoid_level > 2) {
    return fmt::format(
        "{}which kernel.perf_event_paranoid = {} forbids. Use sudo, or `sysctl kernel.perf_event_paranoid=1`", start,
        paranoid_level);
  }
  return fmt::format(
      "{}which a seccomp filter or security module forbids (kernel.perf_event_paranoid is {}). In a container, add "
      "CAP_PERFMON",
      start, paranoid_level);
}

std::string explain_perf_refusal(int error) {
  return explain_perf_refusal(error,
                              Fields::parse<int>(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("")));
}

}  // namespace pausestack::sampler
