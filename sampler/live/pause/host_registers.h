#pragma once

#include <span>

#include "sampler/live/pause/tracer.h"

namespace pausestack::sampler {

// How this host's kernel hands over registers, to a tracer and to perf. It is the only part of the sampler that depends
// on the instruction set that it was built for.

/// These need `tid` in a ptrace stop of the calling thread's.
std::optional<StoppedThread> read_stopped_thread(pid_t tid);
void set_call_result(pid_t tid, int64_t result);
unwind::Buffer read_vector_registers(pid_t tid);

/// The user registers to ask perf for.
uint64_t perf_register_mask();
struct PerfRegisters {
  unwind::Registers registers;
  uint64_t sp;
};
/// `values` has one for each bit of that mask.
PerfRegisters read_perf_registers(bool is_32_bit, std::span<const uint64_t> values);

}  // namespace pausestack::sampler
