#include "sampler/runtimes/python/await_chain.h"

#include <algorithm>

namespace pausestack::sampler::python {
namespace {

enum class Phase { kNew, kSuspended, kRunning, kFinished };

// Coroutines, generators and asynchronous generators have one layout.
class Generator {
 public:
  Generator(const Objects& objects, uint64_t object) : objects_(objects), layout_(objects.layout()), object_(object) {}

  [[nodiscard]] uint64_t frame() const {
    return objects_.minor() >= 11 ? object_ + layout_.generator_frame
                                  : objects_.word(object_ + layout_.generator_frame);
  }

  [[nodiscard]] Phase phase() const {
    if (frame() == 0) return Phase::kFinished;
    const uint64_t place = objects_.minor() >= 11 ? object_ + layout_.generator_state : frame() + layout_.frame_state;
    const auto state = static_cast<int8_t>(objects_.byte(place));
    const auto executing = static_cast<int8_t>(layout_.state_executing.value);
    if (state >= executing) return state == executing ? Phase::kRunning : Phase::kFinished;
    const bool is_new = objects_.minor() == 9 ? objects_.int32(frame() + layout_.frame_position) < 0
                                              : state == static_cast<int8_t>(layout_.state_created.value);
    return is_new ? Phase::kNew : Phase::kSuspended;
  }

  // It is on top of the value stack, in 3.15 under an empty slot.
  [[nodiscard]] uint64_t awaited() const {
    const uint64_t top = objects_.reference(stack_end() - 8);
    return top != 0 || objects_.minor() < 15 ? top : objects_.reference(stack_end() - 16);
  }

 private:
  [[nodiscard]] uint64_t stack_end() const {
    const uint64_t top = frame() + layout_.frame_top;
    if (objects_.minor() == 9 || objects_.minor() >= 14) return objects_.word(top);
    const uint64_t base =
        objects_.minor() == 10 ? objects_.word(frame() + layout_.frame_values) : frame() + layout_.frame_locals;
    return base + uint64_t{8} * objects_.int32(top);
  }

  const Objects& objects_;
  const Layout& layout_;
  uint64_t object_;
};

bool is_generator(std::string_view type) {
  return type == "coroutine" || type == "generator" || type == "async_generator";
}

// Each of these has what it stands for as its first field.
bool is_wrapper(std::string_view type) {
  return type == "async_generator_asend" || type == "async_generator_athrow" || type == "coroutine_wrapper" ||
         type == "anext_awaitable";
}

}  // namespace

AwaitChain follow_awaits(const Objects& objects, uint64_t coroutine) {
  constexpr size_t kLongestChain = 2048;
  AwaitChain chain;
  for (size_t steps = 0; coroutine != 0 && !chain.is_cut; ++steps) {
    chain.is_cut = steps == kLongestChain;
    const std::string type = objects.type_name(coroutine);
    if (is_wrapper(type)) {
      coroutine = objects.first_field(coroutine);
      continue;
    }
    if (!is_generator(type)) break;
    const Generator generator(objects, coroutine);
    const Phase phase = generator.phase();
    chain.is_running = phase == Phase::kRunning;
    chain.has_finished = phase == Phase::kFinished && chain.frames.empty();
    if (phase != Phase::kFinished) chain.frames.push_back({generator.frame()});
    coroutine = phase == Phase::kSuspended ? generator.awaited() : 0;
  }
  std::ranges::reverse(chain.frames);
  return chain;
}

}  // namespace pausestack::sampler::python
