#include "sampler/copy/runtime_copy.h"

#include <utility>

namespace pausestack::sampler {

void RuntimeCopier::configure(const RuntimeOptions& options, const LockLayouts& layouts) {
  options_ = options;
  layouts_ = &layouts;
}

void RuntimeCopier::use(const std::shared_ptr<const ProcessView>& view) {
  if (!view) return;
  if (view != view_) look_for_runtimes(view);
  if (go_) go_->prepare(*view->memory());
}

void RuntimeCopier::look_for_runtimes(const std::shared_ptr<const ProcessView>& view) {
  std::shared_ptr<const ProcessView> before = std::exchange(view_, view);
  if (before && &before->program() != &view->program()) {
    before.reset();
    python_.reset();
    go_.reset();
    has_looked_for_go_ = false;
  }
  if (!has_looked_for_go_ && go::has_go_code(*view)) {
    has_looked_for_go_ = true;
    if (const auto runtime = go::find_runtime(*view))
      go_ = std::make_unique<go::ThreadReader>(runtime, view->architecture());
  }
  if (python_ || options_.native_only) return;
  if (const auto interpreter = python::find_interpreter(*view, before.get()))
    python_ = std::make_unique<python::Reader>(interpreter, *layouts_, view->architecture(), options_.with_arguments);
}

std::optional<python::Stack> RuntimeCopier::copy_python(const unwind::Memory& memory, pid_t id) {
  return python_ ? std::optional(python_->copy(memory, id)) : std::nullopt;
}

void RuntimeCopier::copy_goroutine(const unwind::Memory& memory, pid_t id, ThreadSnapshot& thread) {
  if (!go_) return;
  const uint64_t sp = thread.registers.get(view_->architecture().stack_pointer).value_or(0);
  thread.goroutine = go_->copy(memory, id, sp, thread.stack);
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
