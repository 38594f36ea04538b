#pragma once

#include <vector>

#include "report/recording/record.h"
#include "report/recording/recording.h"

namespace pausestack::report {

/// Adds the records of one run to a recording that may hold others. Throws BadRecord.
class RecordLoader {
 public:
  RecordLoader(const Record& header, std::optional<uint32_t> file_owner, Recording& recording);

  void load(const Record& record);
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  /// The recording's ids, by the file's.
  using Ids = std::vector<Id>;

  void load_table_entry(std::string_view type, const Record& record);
  void load_frame(const Record& record);
  void load_stacks(const Record& record);
  void load_wait(const Record& record);
  void load_arguments(const Record& record);
  void load_sample(const Record& record);
  void load_process(const Record& record);
  void load_pause(const Record& record);
  void load_end(const Record& record);

  Recording& recording_;
  Ids modules_, files_, functions_, frames_, stacks_, waits_, arguments_, samples_, processes_, threads_;
  std::vector<uint32_t> depths_;  // By the file's stack id.
  PauseChanges changes_;
  float weight_scale_ = 1;
  bool has_ended_ = false;
};

}  // namespace pausestack::report
