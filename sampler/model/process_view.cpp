#include "sampler/model/process_view.h"

#include <algorithm>

namespace pausestack::sampler {

const CodeMapping* ProcessView::code_at(uint64_t address) const {
  const std::vector<CodeMapping>& all = code();
  const auto found = std::ranges::upper_bound(all, address, {}, &CodeMapping::end);
  return found != all.end() && address >= found->start ? &*found : nullptr;
}

}  // namespace pausestack::sampler
