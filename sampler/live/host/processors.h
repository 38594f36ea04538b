#pragma once

#include <sys/types.h>

#include "report/recording/readings.h"

namespace pausestack::sampler {

/// Adds which processors a process may run on and, `with_rivals`, who else wants them now.
void survey_processors(pid_t pid, bool with_rivals, report::Survey& survey);

}  // namespace pausestack::sampler
