#include "report/knowledge/known_paths.h"

#include <algorithm>

namespace pausestack::report {
namespace {

using Names = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [text](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, Names parts) {
  return std::ranges::any_of(parts,
                             [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// The stem of "/lib/libc-2.31.so" is "libc".
bool has_stem(std::string_view path, Names stems) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::find(stems, name.substr(0, name.find_first_of(".-"))) != stems.end();
}

}  // namespace

bool is_system_path(std::string_view path) {
  return starts_with_any(path, {"/usr/lib/", "/usr/lib32/", "/usr/lib64/", "/usr/libexec/", "/lib/", "/lib32/",
                                "/lib64/", "/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/"});
}

bool is_runtime_module(std::string_view path) {
  const Names c = {"libc", "libm", "ld", "libpthread", "libdl", "librt", "libgcc_s", "[vdso]", "[vsyscall]"};
  const Names languages = {"libstdc++",        "libc++",  "libc++abi", "libstd",
                           "libboost_context", "libnode", "libv8",     "libuv"};
  const Names java = {"libjvm", "libjava", "libjli", "libnio", "libnet"};
  const Names allocators = {"libasan", "libtsan", "libjemalloc", "libtcmalloc", "libtcmalloc_minimal"};
  return has_stem(path, c) || has_stem(path, languages) || has_stem(path, java) || has_stem(path, allocators) ||
         is_openmp_runtime(path);
}

bool is_runtime_program(std::string_view path) { return path.ends_with("/node") || path.ends_with("/nodejs"); }

bool is_openmp_runtime(std::string_view path) { return has_stem(path, {"libgomp", "libomp", "libiomp5"}); }

PythonOrigin python_origin(std::string_view path) {
  if (contains_any(path, {"/site-packages/", "/dist-packages/"})) return PythonOrigin::kPackage;
  const bool is_standard = path.starts_with("<frozen ") || contains_any(path, {"/lib/python3", "/lib64/python3"});
  return is_standard ? PythonOrigin::kStandardLibrary : PythonOrigin::kOwn;
}

bool is_python_trampoline(std::string_view path) {
  return python_origin(path) == PythonOrigin::kStandardLibrary && contains_any(path, {"/threading.py", "runpy"});
}

bool is_python_module(std::string_view path) {
  return has_stem(path, {"python", "python3", "libpython3", "libffi"}) ||
         contains_any(path, {"/lib-dynload/", "/platform-python"});
}

bool is_python_source(std::string_view path) {
  return contains_any(path, {"Python/", "Objects/", "Modules/", "Include/", "Parser/"});
}

bool is_system_source(std::string_view path) {
  // A container's file may go by /proc/PID/root/PATH.
  if (const size_t root = path.find("/root/"); path.starts_with("/proc/") && root != std::string_view::npos)
    path.remove_prefix(root + 5);
  const Names parts = {"/include/c++/",    "/.cargo/registry/", "/rustlib/src/",
                       "/go/src/runtime/", "/go/pkg/mod/",      "sysdeps/"};
  return starts_with_any(path, {"/usr/include/", "/usr/lib/", "/usr/local/go/", "/usr/share/go", "/rustc/",
                                "/usr/src/rustc-", "/usr/share/cargo/", "/rust/deps/"}) ||
         contains_any(path, parts);
}

bool is_in_go_standard_package(std::string_view function) {
  const Names packages = {"archive",  "bufio",  "bytes",   "compress", "container", "context", "crypto",  "database",
                          "encoding", "errors", "fmt",     "hash",     "html",      "image",   "io",      "iter",
                          "log",      "maps",   "math",    "mime",     "net",       "os",      "path",    "reflect",
                          "regexp",   "slices", "sort",    "strconv",  "strings",   "sync",    "syscall", "testing",
                          "text",     "time",   "unicode", "unique",   "vendor"};
  return std::ranges::find(packages, function.substr(0, function.find_first_of("./"))) != packages.end();
}

// node writes "JS:*parse /srv/parse.js:3:21", and Java "void shop.Cart.add(java.lang.String)".
bool is_generated_library_code(std::string_view name) {
  const Names stubs = {"Builtin:", "BytecodeHandler:",      "Stub:", "Handler:", "StubRoutines",
                       "I2C/C2I",  "MethodHandles adapters"};
  if (name == "Interpreter" || starts_with_any(name, stubs) ||
      contains_any(name, {" node:", "/node_modules/", "table stub"}))
    return true;
  const std::string_view method = name.substr(0, name.find('('));
  return starts_with_any(method.substr(method.rfind(' ') + 1), {"java.", "javax.", "jdk.", "sun.", "com.sun."});
}

bool is_c_library(std::string_view path) { return contains_any(path, {"/libc.so"}); }

bool is_loader(std::string_view path) { return has_stem(path, {"ld"}); }

bool is_part_of_c_library(std::string_view path) { return has_stem(path, {"libc", "libpthread", "libdl", "ld"}); }

bool is_musl(std::string_view path) {
  return path.ends_with("/libc.so") || contains_any(path, {"/ld-musl-", "/libc.musl-"});
}

bool is_leak_checker(std::string_view path) { return contains_any(path, {"/libasan.", "/liblsan.", "/libclang_rt."}); }

}  // namespace pausestack::report
