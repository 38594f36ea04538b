#include "report/waits/wait_meaning.h"

#include "report/knowledge/words.h"
#include "report/text.h"

namespace pausestack::report {
namespace {

constexpr size_t kFramesWithMeaning = 48;

// An older interpreter leaves the class out of a method's name, so a library's file and folder count too.
Words words_of(const Places& places, Id frame) {
  Words words(places.function_name(frame));
  const Id file = places.recording().frames[frame].file;
  if (!places.is_script(frame) || !places.is_library(frame) || file == kNone) return words;
  const std::string_view path = places.recording().files[file];
  words.add(base_name(path));
  words.add(base_name(path.substr(0, path.rfind('/'))));
  return words;
}

// The names that count are those from the leaf to the user's innermost function.
Meaning meaning_by_words(const Places& places, Id stack, const Wait& wait) {
  const bool is_for_slot =
      wait.is_for_thread() ? wait.kind != WaitKind::kJoin && wait.owners.empty() : wait.kind == WaitKind::kChannel;
  const bool is_delay = wait.kind == WaitKind::kSleep;
  bool has_pool = false;
  bool has_connection = false;
  bool has_user = false;
  for (size_t depth = 0; stack != kNone && depth < kFramesWithMeaning; ++depth) {
    const auto [caller, frame] = places.recording().stacks[stack];
    stack = caller;
    if (places.is_interpreter(frame) || has_role(places.function_name(frame), Role::kWaitHelper)) continue;
    // What waits for a future in that way may call itself a pool.
    if (has_role(places.function_name(frame), Role::kFutureWait)) return Meaning::kFuture;
    const Words words = words_of(places, frame);
    if (is_delay && words.has_any({"retry", "retries", "retrying", "backoff"})) return Meaning::kBackOff;
    if (wait.far_end == FarEnd::kServer && !wait.writing && places.is_library(frame) &&
        words.has_any({"blpop", "brpop", "brpoplpush", "blmove", "bzpopmin", "xread", "xreadgroup", "consume",
                       "consuming", "consumer", "pubsub", "subscribe"}))
      return Meaning::kLongPoll;
    const bool is_pools = words.has_any({"pool", "connectionpool"});
    // A pool's own threads, which tidy it, are not called by the user's code.
    has_user = !places.is_folded(frame) && !is_pools;
    if (has_user) break;
    // A pool that is making a new connection has had room for it.
    if (!has_pool && !is_pools && words.has_any({"connect", "dial", "handshake"})) return Meaning::kUnknown;
    has_pool |= is_pools;
    has_connection |= words.has_any({"conn", "connect", "connection", "getconn", "checkout"});
  }
  if (!is_for_slot || !has_pool) return Meaning::kUnknown;
  return has_connection && has_user ? Meaning::kConnectionPool : Meaning::kPool;
}

}  // namespace

bool awaits_future_in_pool(const Places& places, Id stack) {
  bool has_future = false;
  bool has_user = false;
  for (const Id frame : places.recording().frames_of(stack)) {
    if (!places.is_folded(frame)) {
      if (!has_future) return false;
      has_user = true;
    } else if (!has_user) {
      has_future |= words_of(places, frame).has_any({"future", "futures"});
    } else if (words_of(places, frame).has_any({"pool", "executor", "worker"})) {
      return true;
    }
  }
  return false;
}

Meaning meaning_of_wait(const Places& places, Id stack, const Wait& wait) {
  constexpr std::array kKnown = {std::pair(Role::kResolver, Meaning::kResolver),
                                 std::pair(Role::kMetadataLockWait, Meaning::kMetadataLock),
                                 std::pair(Role::kEngineRowLockWait, Meaning::kRowLock),
                                 std::pair(Role::kConnectionPoolWait, Meaning::kConnectionPool)};
  if (wait.is_for_global_lock()) return Meaning::kUnknown;
  Id rest = stack;
  for (size_t depth = 0; rest != kNone && depth < kFramesWithMeaning; ++depth) {
    const Stack& top = places.recording().stacks[rest];
    for (const auto& [role, meaning] : kKnown) {
      const bool fits = meaning == Meaning::kResolver || wait.is_for_thread() || wait.kind == WaitKind::kChannel;
      if (fits && has_role(places.function_name(top.frame), role)) return meaning;
    }
    rest = top.caller;
  }
  return meaning_by_words(places, stack, wait);
}

}  // namespace pausestack::report
