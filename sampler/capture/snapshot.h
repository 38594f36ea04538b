#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/recording/recording.h"
#include "sampler/target/program.h"
#include "sampler/waits/wait_probe.h"
#include "unwind/walk/raw_stack.h"

namespace pausestack::sampler {

/// All that a pause takes from one thread. Nothing in it has been interpreted.
struct ThreadSnapshot {
  uint64_t key = 0;
  pid_t tid = 0;
  std::string name;
  std::shared_ptr<const Program> program;
  std::shared_ptr<const unwind::AddressSpace> space;
  report::State state = report::State::kRunning;
  bool ran = false;                    ///< Since the pause before.
  bool has_same_stack = false;         ///< Only its state or its lock's owner has changed, so no stack was copied.
  std::optional<report::End> failure;  ///< Why there is no stack.
  unwind::Registers registers;
  unwind::CopiedMemory stack;
  unwind::Buffer vector_registers;
  std::optional<unwind::RawStack> walked;  ///< By libunwind, during the stop.
  std::optional<WaitEvidence> wait;
};

/// One pause. Threads that are not listed have not moved.
struct PauseCapture {
  report::Pause pause;
  bool is_pause = true;  ///< False if there was no thread to look at.
  std::vector<ThreadSnapshot> threads;
  std::vector<uint64_t> gone;
  std::vector<std::shared_ptr<unwind::Module>> likely_modules;  ///< Worth loading while the first pause is taken.
  std::vector<std::string> notes;
};

}  // namespace pausestack::sampler
