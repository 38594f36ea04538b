// The archives of elfutils 0.192, as in Debian 13, call these functions and leave them out. The static binary needs
// them. A tree starts with the root that the C library's functions want.
#include <elfutils/version.h>
#include <search.h>

#if _ELFUTILS_VERSION == 192
extern "C" {

using SearchOrder = int (*)(const void*, const void*);

[[gnu::weak]] void eu_search_tree_init(void** tree) { *tree = nullptr; }

[[gnu::weak]] void eu_search_tree_fini(void** tree, void (*free_node)(void*)) {
  tdestroy(*tree, free_node);
  *tree = nullptr;
}

[[gnu::weak]] void* eu_tsearch(const void* key, void** tree, SearchOrder order) { return tsearch(key, tree, order); }
[[gnu::weak]] void* eu_tfind(const void* key, void** tree, SearchOrder order) { return tfind(key, tree, order); }
[[gnu::weak]] void* eu_tdelete(const void* key, void** tree, SearchOrder order) { return tdelete(key, tree, order); }
}
#endif
