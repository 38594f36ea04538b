#include "unwind/symbols/demangle.h"

// libiberty would otherwise declare a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <csetjmp>

namespace pausestack::unwind {
namespace {

constexpr size_t kMaxNameSize = 16'384;

struct Output {
  std::string text;
  std::jmp_buf too_long;
};

// Back-references let a short symbol stand for a name of any length, and the callback has no way to say stop.
void append(const char* text, size_t size, void* context) {
  auto& output = *static_cast<Output*>(context);
  if (output.text.size() + size > kMaxNameSize) std::longjmp(output.too_long, 1);
  output.text.append(text, size);
}

bool expand(const char* symbol, Output& output) {
  if (setjmp(output.too_long) != 0) return false;
  if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, &output) != 0) return true;
  output.text.clear();
  return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, &output) != 0;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  const bool is_stub = symbol.ends_with("@plt");
  std::string name(symbol.substr(0, std::min(symbol.find('@'), kMaxNameSize)));
  for (const char* suffix : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".abi0"}) {
    // "main.cold" in Go could be a function, but then its DWARF says so.
    if (const size_t at = name.rfind(suffix); at != std::string::npos && at > 0) {
      const size_t after = at + std::string_view(suffix).size();
      if (after == name.size() || name[after] == '.' || name[after - 1] == '.') name.erase(at);
    }
  }
  Output output;
  if ((name.starts_with("_Z") || name.starts_with("_R")) && expand(name.c_str(), output)) name = std::move(output.text);
  for (size_t at = 0, end = 0; (end = name.find(']', at = name.find("[abi:", at))) != std::string::npos;)
    name.erase(at, end - at + 1);
  return is_stub ? name + "@plt" : name;
}

}  // namespace pausestack::unwind
