#pragma once

#include "report/profile/places.h"

namespace pausestack::report {

/// What a wait is for, where only the names on its stack show that.
enum class Meaning : uint8_t {
  kUnknown,
  kPool,      ///< Some pool. A pool's own idle threads have this meaning too.
  kLongPoll,  ///< For a message, from a server that answers only when it has one.
  kBackOff,   ///< Before another try.
  kFuture,    ///< In a function that holds its thread until a future is ready.
  // A thread waits for these only in the middle of work.
  kConnectionPool,
  kResolver,
  kMetadataLock,
  kRowLock,
};

Meaning meaning_of_wait(const Places& places, Id stack, const Wait& wait);

/// Whether the user's code waits for a future, and was itself called by a pool's worker.
bool awaits_future_in_pool(const Places& places, Id stack);

inline bool is_always_mid_work(Meaning meaning) { return meaning >= Meaning::kConnectionPool; }
inline bool is_pool(Meaning meaning) { return meaning == Meaning::kPool || meaning == Meaning::kConnectionPool; }

}  // namespace pausestack::report
