#pragma once

#include <deque>
#include <optional>

#include "sampler/cli/capture_folder.h"
#include "sampler/cli/options.h"
#include "sampler/cli/session.h"
#include "sampler/watch/probes.h"
#include "sampler/watch/triggers.h"

namespace pausestack::cli {

/// Calls --run for each capture, one at a time, and never waits for it meanwhile.
class Hook {
 public:
  explicit Hook(std::string command) : command_(std::move(command)) {}

  void add(const std::string& path);
  /// False once it has nothing left to do.
  bool poll();

 private:
  std::string command_;
  std::deque<std::string> waiting_;
  std::optional<sampler::Subprocess> running_;
  sampler::TimePoint started_;
};

/// Minds one session of `watch`: it polls the triggers, sets the rate and saves the captures.
class Watcher final : public sampler::SessionView {
 public:
  Watcher(const WatchOptions& options, const sampler::LiveOptions& live, sampler::Session& session,
          CaptureFolder& folder, Hook& hook);

  bool refresh() override;
  bool takes(int signal) override;
  /// After the session: saves what is pending, and the target's end if it has come.
  void finish();

 private:
  struct Pending {
    sampler::Incident incident;
    sampler::Duration save_at;
  };

  [[nodiscard]] sampler::Duration now() const { return session_.source().elapsed().value_or(sampler::Duration()); }
  void look_at_samples();
  void consider(const std::optional<sampler::Incident>& incident);
  void begin_capture(const sampler::Incident& incident);
  void save(const sampler::Incident& incident);

  const WatchOptions& options_;
  pid_t pid_;
  sampler::Duration interval_;
  sampler::Session& session_;
  CaptureFolder& folder_;
  Hook& hook_;
  sampler::IncidentLog log_;
  sampler::Sighting sighting_;
  sampler::Duration next_look_{};
  std::optional<sampler::CpuProbe> cpu_;
  std::optional<sampler::CheckProbe> check_;
  std::optional<Pending> pending_;
};

}  // namespace pausestack::cli
