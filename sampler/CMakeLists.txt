pausestack_library(pausestack_sampler)
target_link_libraries(pausestack_sampler
  PUBLIC pausestack_unwind pausestack_report
  PRIVATE fmt::fmt-header-only PkgConfig::seccomp)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(pausestack_cli STATIC ${cli_sources})
target_compile_definitions(pausestack_cli PRIVATE PAUSESTACK_VERSION="${PROJECT_VERSION}")
target_link_libraries(pausestack_cli PUBLIC pausestack_sampler PRIVATE fmt::fmt-header-only CLI11::CLI11 PkgConfig::ncurses)

add_executable(pausestack cli/main.cpp)
target_link_libraries(pausestack PRIVATE pausestack_cli fmt::fmt-header-only)
set_target_properties(pausestack PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(PAUSESTACK_STATIC)
  # libgcc's unwinder has to be linked before libunwind's, which has the same symbols.
  target_link_options(pausestack PRIVATE -static -Wl,-u,_Unwind_RaiseException -lgcc_eh)
endif()
