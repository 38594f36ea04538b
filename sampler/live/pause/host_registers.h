#pragma once

#include <span>

#include "sampler/live/pause/tracer.h"

namespace pausestack::sampler {

struct PerfRegisters {
  unwind::Registers registers;
  uint64_t sp;
  bool may_be_torn = false;  ///< If the kernel was running, it was half-way through setting them for a signal handler.
};

/// How this host's kernel hands over registers, to a tracer and to perf. It is the only part of the sampler that
/// depends on the instruction set that it was built for. A `tid` has to be in a ptrace stop of the calling thread's.
class HostRegisters {
 public:
  [[nodiscard]] virtual bool reads_32_bit_programs() const = 0;
  [[nodiscard]] virtual std::optional<StoppedThread> read(pid_t tid) const = 0;
  [[nodiscard]] virtual unwind::Buffer read_vectors(pid_t tid) const = 0;
  /// As Tracer has them.
  virtual void restart_call(pid_t tid, const SystemCall& call) const = 0;
  [[nodiscard]] virtual std::optional<uint64_t> last_first_argument(pid_t tid) const = 0;

  /// The user registers to ask perf for.
  [[nodiscard]] virtual uint64_t perf_mask() const = 0;
  /// `values` has one for each bit of that mask.
  [[nodiscard]] virtual PerfRegisters from_perf(bool is_32_bit, std::span<const uint64_t> values) const = 0;

 protected:
  ~HostRegisters() = default;
};

const HostRegisters& host_registers();

}  // namespace pausestack::sampler
