#include "sampler/runtimes/python/placement.h"

#include <algorithm>

#include "sampler/runtimes/python/interpreter.h"
#include "sampler/runtimes/python/line_table.h"

namespace pausestack::sampler::python {
namespace {

std::optional<std::vector<size_t>> find_anchors(const Stack& stack, std::span<const NativeFrame> native, bool is_cut) {
  std::vector<size_t> calls;
  size_t depth = 0;
  for (const Frame& frame : stack.frames) {
    if (!frame.is_entry) continue;
    while (depth < native.size() && (frame.anchor < native[depth].low || frame.anchor >= native[depth].high)) ++depth;
    if (depth == native.size() ? !is_cut : !native[depth].is_interpreter) return std::nullopt;
    calls.push_back(depth);
  }
  return calls;
}

// The thread ran on between the copies. It may have been on another line when its native stack was taken, which matters
// if that has left the interpreter.
bool fits_native_stack(const Stack& stack, std::span<const NativeFrame> inside) {
  if (std::ranges::all_of(inside, &NativeFrame::is_interpreter)) return true;
  const Frame& frame = stack.frames.front();
  const Version version = stack.interpreter->version;
  return line_at(*frame.code, frame.offset, version) == line_at(*frame.code, stack.earlier_offset.value_or(0), version);
}

}  // namespace

// 3.9 leaves no trace on the native stack, so its calls are counted.
std::optional<std::vector<size_t>> Placer::count_calls(const Stack& stack, std::span<const NativeFrame> native,
                                                       bool is_cut) {
  const auto entries = static_cast<size_t>(std::ranges::count(stack.frames, true, &Frame::is_entry));
  const auto named = static_cast<size_t>(std::ranges::count(native, true, &NativeFrame::is_loop));
  for (const NativeFrame& frame : native.subspan(native.empty() ? 0 : 1)) {
    if (frame.is_loop) loop_size_ = frame.high - frame.low;
  }
  std::vector<size_t> calls;
  for (size_t depth = 0; depth < native.size(); ++depth) {
    const NativeFrame& frame = native[depth];
    // In a stripped file, the part of the loop that the compiler has moved away has no name.
    const bool is_cold_part =
        named < entries && frame.is_interpreter && !frame.has_name && frame.high - frame.low == loop_size_;
    if (frame.is_loop || is_cold_part) calls.push_back(depth);
  }
  if (stack.earlier_offset && !is_cut && calls.size() > entries)
    calls.erase(calls.begin(), calls.end() - static_cast<ptrdiff_t>(entries));
  // The innermost call may be on its way in or out, and have no frame.
  if (calls.size() > entries && calls.front() <= 1) calls.erase(calls.begin());
  if (calls.size() < entries && !is_cut) return std::nullopt;
  calls.resize(entries, native.size());
  return calls;
}

std::optional<std::vector<size_t>> Placer::place(const Stack& stack, std::span<const NativeFrame> native, bool is_cut) {
  if (stack.is_torn) return std::nullopt;
  const std::optional<std::vector<size_t>> calls =
      stack.interpreter->version.minor == 9 ? count_calls(stack, native, is_cut) : find_anchors(stack, native, is_cut);
  if (!calls) return std::nullopt;
  std::vector<size_t> places;
  size_t call = 0;
  for (const Frame& frame : stack.frames) {
    places.push_back(call < calls->size() ? (*calls)[call] : native.size());
    call += frame.is_entry ? 1 : 0;
  }
  if (stack.earlier_offset && !places.empty() && !fits_native_stack(stack, native.first(places.front())))
    places.front() = kDropped;
  return places;
}

}  // namespace pausestack::sampler::python
