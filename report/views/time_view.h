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

/// The waits by call and object, in mean threads, with those that hold up work first. Prints nothing if there are none.
void print_waits(std::ostream& out, const Evidence& evidence, const Look& look);

/// The connections of each process that has made any, by peer.
void print_peers(std::ostream& out, const Evidence& evidence, const Look& look);

}  // namespace pausestack::report
