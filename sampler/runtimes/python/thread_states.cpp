#include "sampler/runtimes/python/thread_states.h"

#include <algorithm>

namespace pausestack::sampler::python {
namespace {

constexpr size_t kMostInterpreters = 1024;
constexpr size_t kMostThreadStates = 100'000;

std::vector<uint64_t> follow_list(const Objects& objects, uint64_t first, uint64_t next, size_t most) {
  std::vector<uint64_t> nodes;
  for (uint64_t node = first; node != 0 && nodes.size() < most; node = objects.word(node + next)) nodes.push_back(node);
  return nodes;
}

}  // namespace

std::vector<uint64_t> list_interpreters(const Objects& objects, uint64_t runtime) {
  const Layout& layout = objects.layout();
  return follow_list(objects, objects.word(runtime + layout.first_interpreter), layout.next_interpreter,
                     kMostInterpreters);
}

std::vector<uint64_t> list_threads(const Objects& objects, uint64_t interpreter_state) {
  const Layout& layout = objects.layout();
  return follow_list(objects, objects.word(interpreter_state + layout.first_thread), layout.next_thread,
                     kMostThreadStates);
}

ThreadStates::Identity ThreadStates::identify(const Objects& objects, uint64_t state) {
  const Layout& layout = objects.layout();
  const uint64_t ident = objects.word(state + layout.thread_ident);
  const bool is_bound =
      layout.thread_is_bound.exists() ? objects.int32(state + layout.thread_is_bound) != 0 : ident != 0;
  return {objects.word(state + layout.thread_interpreter), ident, objects.word(state + layout.thread_serial), is_bound};
}

void ThreadStates::forget(uint64_t state) {
  if (const auto known = known_.extract(state)) by_id_.erase({known.mapped().id, state});
}

bool ThreadStates::update(const Objects& objects, uint64_t state) {
  const Identity identity = identify(objects, state);
  if (const auto known = known_.find(state); known != known_.end() && known->second.identity == identity) return false;
  forget(state);
  if (id_offset_ == 0) id_offset_ = layouts_.id_offset(identity.ident, architecture_, objects.memory()).value_or(0);
  const bool has_id = identity.is_bound && id_offset_ != 0;
  const pid_t id = has_id ? OwnerWord{identity.ident + id_offset_}.read_id(objects.memory()) : 0;
  known_[state] = {identity, id};
  if (id != 0 || !identity.is_bound) by_id_.emplace(id, state);
  return true;
}

// New states go to the front. One that has been made anew at its old address looks known, so the walk goes on a little.
void ThreadStates::take_in_new(const Objects& objects, uint64_t interpreter_state) {
  constexpr int kKnownInARow = 4;
  const Layout& layout = objects.layout();
  uint64_t state = objects.word(interpreter_state + layout.first_thread);
  for (int known = 0; state != 0 && known < kKnownInARow && known_.size() <= kMostThreadStates;) {
    known = update(objects, state) ? 0 : known + 1;
    state = objects.word(state + layout.next_thread);
  }
}

std::vector<uint64_t> ThreadStates::known_states(const Objects& objects, pid_t id) {
  std::vector<uint64_t> states;
  for (auto entry = by_id_.lower_bound({id, 0}); entry != by_id_.end() && entry->first == id; ++entry)
    states.push_back(entry->second);
  for (const uint64_t state : states) update(objects, state);
  std::erase_if(states, [&](uint64_t state) { return known_.at(state).id != id; });
  return states;
}

std::vector<uint64_t> ThreadStates::find(const Objects& objects, pid_t id) {
  if (known_.size() > kMostThreadStates) {
    known_.clear();
    by_id_.clear();
  }
  for (const uint64_t interpreter_state : list_interpreters(objects, runtime_)) take_in_new(objects, interpreter_state);
  known_states(objects, 0);
  return known_states(objects, id);
}

}  // namespace pausestack::sampler::python
