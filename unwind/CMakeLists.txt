pausestack_library(pausestack_unwind)
target_link_libraries(pausestack_unwind PRIVATE
  fmt::fmt-header-only PkgConfig::elfutils PkgConfig::compression PkgConfig::capstone ${IBERTY_LIBRARY}
  # Not pkg-config's flags: with plain -lunwind, C++ exceptions bind to libunwind and pthread_exit skips destructors.
  unwind-ptrace unwind-generic ${CMAKE_DL_LIBS})
if(PAUSESTACK_STATIC)
  target_compile_definitions(pausestack_unwind PRIVATE PAUSESTACK_STATIC)
  target_link_libraries(pausestack_unwind PRIVATE unwind lzma z)
endif()
