#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sampler/model/python_stack.h"

namespace pausestack::sampler::python {

/// What `Placer` needs of a native frame.
struct NativeFrame {
  uint64_t low = 0, high = 0;  ///< Its part of the stack.
  bool is_interpreter = false;
  bool is_loop = false;  ///< It is named as the function that runs bytecode.
  bool has_name = false;
};

/// The place of a frame that is not to be shown.
inline constexpr size_t kDropped = SIZE_MAX;

/// Finds the native frame that runs each Python frame of one program.
class Placer {
 public:
  /// For each Python frame, an index into `native`, or its size for one that is beyond a native stack which `is_cut`.
  /// Nothing if the two stacks do not fit together.
  std::optional<std::vector<size_t>> place(const Stack& stack, std::span<const NativeFrame> native, bool is_cut);

 private:
  std::optional<std::vector<size_t>> count_calls(const Stack& stack, std::span<const NativeFrame> native, bool is_cut);

  uint64_t loop_size_ = 0;  // Of the loop's native frame.
};

}  // namespace pausestack::sampler::python
