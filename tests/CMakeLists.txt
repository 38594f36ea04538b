find_package(GTest REQUIRED)
include(GoogleTest)

# The programs that the tests sample. They never get the sanitizers or our warnings' flags.
function(test_target name source)
  add_executable(${name} targets/${source})
  target_compile_options(${name} PRIVATE -g -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${PAUSESTACK_WERROR}>:-Werror> ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/targets)
  # Each is one file, and a unity file around it would only hide its name.
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

file(GLOB target_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/targets targets/*.c targets/*.cpp)
foreach(source ${target_sources})
  cmake_path(GET source STEM name)
  test_target(${name} ${source} -O2)
endforeach()
test_target(shares_O0 shares.cpp -O0)
test_target(blocked_O0 blocked.cpp -O0)
test_target(blocked_fp blocked.cpp -O2 -fno-omit-frame-pointer)
test_target(arguments_O0 arguments.cpp -O0)
test_target(hangs_O0 hangs.c -O0)
test_target(lifetimes_O0 lifetimes.cpp -O0)
test_target(waits_stripped waits.cpp -O0)
target_link_options(waits_stripped PRIVATE -static -s)
target_link_options(plt_calls PRIVATE -Wl,-z,lazy)
set(PAUSESTACK_MUSL_CC musl-gcc CACHE STRING "The command that compiles C against musl")
add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/targets/hangs_musl DEPENDS targets/hangs.c
  COMMAND ${PAUSESTACK_MUSL_CC} -g -O2 -o targets/hangs_musl ${CMAKE_CURRENT_SOURCE_DIR}/targets/hangs.c)
add_custom_target(musl_targets ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/targets/hangs_musl)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS support/*.cpp sampler/*.cpp *_test.cpp)
add_executable(pausestack_tests ${test_sources})
target_compile_options(pausestack_tests PRIVATE -O0)
target_compile_definitions(pausestack_tests PRIVATE
  PAUSESTACK_BINARY="$<TARGET_FILE:pausestack>"
  PAUSESTACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  PAUSESTACK_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(pausestack_tests PRIVATE
  pausestack_cli fmt::fmt-header-only nlohmann_json::nlohmann_json GTest::gmock_main)
target_precompile_headers(pausestack_tests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <fmt/format.h> <filesystem>)

if(CMAKE_CROSSCOMPILING)
  return()
endif()
# Suites named *Alone compare shares with the target's own clock, or count on having the processors.
gtest_discover_tests(pausestack_tests TEST_FILTER "-*Alone.*" DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
gtest_discover_tests(pausestack_tests TEST_FILTER "*Alone.*" DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 300 RUN_SERIAL TRUE)
