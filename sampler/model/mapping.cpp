#include "sampler/model/mapping.h"

#include <algorithm>

namespace pausestack::sampler {

const Mapping* mapping_from(const std::vector<Mapping>& mappings, uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found == mappings.end() ? nullptr : &*found;
}

}  // namespace pausestack::sampler
