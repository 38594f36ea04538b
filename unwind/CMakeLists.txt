pausestack_library(pausestack_unwind)
# Not pkg-config's flags: with plain -lunwind, C++ exceptions bind to libunwind and pthread_exit skips destructors.
target_link_libraries(pausestack_unwind PRIVATE fmt::fmt-header-only
  dw elf deflate zstd lzma capstone ${IBERTY_LIBRARY} unwind-ptrace unwind-generic ${CMAKE_DL_LIBS})
set_source_files_properties(elf/debuginfod_client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
