#pragma once

#include <string_view>

// What the path of a module or a source file says about whose code it is.
namespace pausestack::report {

/// Whether a module is installed with the system.
bool is_system_path(std::string_view path);
/// Whether a module is the runtime of a language, or an allocator.
bool is_runtime_module(std::string_view path);
/// Whether it runs a program that is written in another language, as node does.
bool is_runtime_program(std::string_view path);
bool is_openmp_runtime(std::string_view path);
bool is_c_library(std::string_view path);
bool is_loader(std::string_view path);
/// The loader too, and the libraries that glibc had beside libc until 2.34.
bool is_part_of_c_library(std::string_view path);
bool is_musl(std::string_view path);
/// Whether a module is a sanitizer that checks for leaks.
bool is_leak_checker(std::string_view path);
/// Whose a Python file is.
enum class PythonOrigin { kOwn, kPackage, kStandardLibrary };
PythonOrigin python_origin(std::string_view path);
/// Whether its outermost frames only start a thread or a program.
bool is_python_trampoline(std::string_view path);
/// Whether a module is CPython and nothing else, or an extension that comes with it.
bool is_python_module(std::string_view path);
/// Whether a C file is one of CPython's.
bool is_python_source(std::string_view path);
/// Whether a source file is a system header, or part of a language's standard library or package cache.
bool is_system_source(std::string_view path);

/// Whether a function of Go's belongs to its standard library, wherever that was installed.
bool is_in_go_standard_package(std::string_view function);
/// Whether a name in a perf map is of node's or Java's own code, or of an installed package.
bool is_generated_library_code(std::string_view name);

}  // namespace pausestack::report
