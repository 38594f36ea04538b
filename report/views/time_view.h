#pragma once

#include <ostream>
#include <string>

#include "report/findings/evidence.h"
#include "report/views/look.h"

// Where the time goes, before any line is named.
namespace pausestack::report {

/// "10% own code, 1% kernel, 89% throttled".
std::string time_split_text(const TimeSplit& split);

/// "Working: 1.2 of 10 threads".
std::string working_title(const Evidence& evidence);

/// "Waiting: 8.8 of 10 threads".
std::string waiting_title(const Evidence& evidence);

struct WaitRow {
  const WaitTotal* total;
  std::string_view purpose;  ///< "mid-work", "for a client".
  std::string text;          ///< The call, its object, its place, and what a lock's holder did.
};
/// Those of at least `least_threads`, with the ones that hold up work first.
std::vector<const WaitTotal*> order_waits(const Evidence& evidence, double least_threads);
/// Its place is cut so that the text fits `width` if it can.
WaitRow describe_wait(const Evidence& evidence, const WaitTotal& total, size_t width);

/// The waits by call and object, in mean threads, with those that hold up work first. Prints nothing if there are none.
void print_waits(std::ostream& out, const Evidence& evidence, const Look& look);

/// The connections of each process that has made any, by peer.
void print_peers(std::ostream& out, const Evidence& evidence, const Look& look);

}  // namespace pausestack::report
