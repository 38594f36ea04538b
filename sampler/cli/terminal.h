#pragma once

#include <string_view>

#include "report/views/look.h"
#include "sampler/cli/session.h"

namespace pausestack::cli {

/// Colour and a width other than 100 only on a terminal.
report::Look stdout_look(bool all_frames);

bool is_under_sudo();

/// One line on stderr. `text` may hold line breaks, and anything from a target.
void tell(std::string_view text);

/// A line on stderr, if that is our terminal, that shows how far a long run has come.
class ProgressLine final : public sampler::SessionView {
 public:
  ProgressLine(const sampler::LiveSource& source, const sampler::Plan& plan) : source_(source), plan_(plan) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() override { erase(); }

  bool refresh() override;
  void set_visible(bool /*is_visible*/) override { erase(); }

 private:
  void erase();

  const sampler::LiveSource& source_;
  sampler::Plan plan_;
  bool is_shown_ = false;
};

}  // namespace pausestack::cli
