# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)

set(reference pausestack.1 pausestack.bash _pausestack)
list(TRANSFORM reference PREPEND ${PROJECT_SOURCE_DIR}/docs/reference/ OUTPUT_VARIABLE templates)
list(TRANSFORM templates APPEND .in)
add_custom_command(OUTPUT ${reference}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-reference $<TARGET_FILE:pausestack> ${PROJECT_BINARY_DIR}
  DEPENDS pausestack scripts/make-reference ${templates})
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_target(reference ALL DEPENDS ${reference})
endif()

install(TARGETS pausestack)
install(FILES ${PROJECT_BINARY_DIR}/pausestack.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/pausestack.bash RENAME pausestack
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_BINARY_DIR}/_pausestack DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN reference EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "pausestack maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libc6-dbg")
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${PROJECT_DESCRIPTION})
set(CPACK_RPM_PACKAGE_SUGGESTS elfutils-debuginfod-client)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
# Other packages own these.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/share/man /usr/share/man/man1 /usr/share/zsh)
include(CPack)
