find_package(GTest REQUIRED)
include(GoogleTest)

set(PAUSESTACK_TARGETS_FROM "" CACHE PATH "Another build, whose programs the tests are to sample")
if(NOT PAUSESTACK_TARGETS_FROM)
  set(PAUSESTACK_TARGETS_FROM ${PROJECT_BINARY_DIR})
  include(targets.cmake)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS support/*.cpp sampler/*.cpp *_test.cpp)
add_executable(pausestack_tests ${test_sources})
target_compile_options(pausestack_tests PRIVATE -O0)
target_compile_definitions(pausestack_tests PRIVATE
  PAUSESTACK_BINARY="$<TARGET_FILE:pausestack>"
  PAUSESTACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  PAUSESTACK_TARGETS_DIR="${PAUSESTACK_TARGETS_FROM}/tests/targets"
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
