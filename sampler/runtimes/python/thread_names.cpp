#include "sampler/runtimes/python/thread_names.h"

#include "sampler/runtimes/python/code.h"

namespace pausestack::sampler::python {
namespace {

// The object is read after the pause, and may be gone.
std::string name_if_own(const Objects& objects, uint64_t thread, uint64_t ident) {
  const std::vector<Objects::Entry> attributes = objects.attributes(thread);
  const bool is_own = objects.integer(objects.find(attributes, "_ident")) == static_cast<int64_t>(ident);
  const bool is_foreign = objects.type_name(thread) == "_DummyThread";
  return is_own && !is_foreign ? objects.text(objects.find(attributes, "_name")).value_or("") : "";
}

}  // namespace

std::string thread_name(const Objects& objects, const Stack& stack) {
  if (stack.interpreter_state == 0) return {};
  if (!stack.frames.empty() && stack.frames.back().code->is("/threading.py", "_bootstrap"))
    return name_if_own(objects, stack.frames.back().first_argument, stack.ident);
  const uint64_t main = objects.find(objects.module_variables(stack.interpreter_state, "threading"), "_main_thread");
  return name_if_own(objects, main, stack.ident);
}

}  // namespace pausestack::sampler::python
