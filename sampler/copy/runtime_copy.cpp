#include "sampler/copy/runtime_copy.h"

#include <utility>

namespace pausestack::sampler {

void RuntimeCopier::configure(const RuntimeOptions& options, const LockLayouts& layouts) {
  options_ = options;
  layouts_ = &layouts;
}

void RuntimeCopier::use(const std::shared_ptr<const ProcessView>& view) {
  if (options_.native_only || view == view_ || !view) return;
  std::shared_ptr<const ProcessView> before = std::exchange(view_, view);
  if (before && &before->program() != &view->program()) {
    before.reset();
    python_.reset();
  }
  if (python_) return;
  if (const auto interpreter = python::find_interpreter(*view, before.get()))
    python_ = std::make_unique<python::Reader>(interpreter, *layouts_, view->architecture(), options_.with_arguments);
}

std::optional<python::Stack> RuntimeCopier::copy_python(const unwind::Memory& memory, pid_t id) {
  return python_ ? std::optional(python_->copy(memory, id)) : std::nullopt;
}

void RuntimeCopier::explain_wait(const ThreadSnapshot& thread, uint64_t sp, const unwind::Memory& memory,
                                 CopiedWait& wait) {
  if (!thread.python || !wait.is_futex()) return;
  std::optional<RuntimeWait>& found = wait.evidence.runtime_wait;
  found = python_->explain_wait(memory, *thread.python, wait.evidence.call->arguments[0], thread.stack, sp);
  if (!found) return;
  wait.owner_word = found->owner;
  wait.evidence.owner.id = found->owner ? found->owner->read_id(memory) : 0;
}

}  // namespace pausestack::sampler
