#pragma once

#include "report/export/page_tables.h"
#include "report/findings/diagnosis.h"

namespace pausestack::report {

/// What the page opens on: the findings, waits, stalls, processes and tasks, each with a link to its evidence. A link
/// gives a thread by the recording's id, and a pause by its place among the profile's.
Json page_summary(const Diagnosis& diagnosis, PageTables& tables);

/// A pause's place among a profile's.
int64_t pause_number(const Profile& profile, Id pause);

}  // namespace pausestack::report
