# cmake --install, find_package(Weft), weft.pc and the Debian package.
include(CMakePackageConfigHelpers)

# What a program that links the static library must link too. A C compiler does not add the last two by itself.
set(static_needs ${WEFT_FFTW3_LIBRARIES} ${CMAKE_DL_LIBS} pthread stdc++ m)
target_link_libraries(weft_static INTERFACE ${static_needs})

install(TARGETS weft_shared weft_static EXPORT WeftTargets)
install(TARGETS weft)
install(DIRECTORY include/weft TYPE INCLUDE)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
install(EXPORT WeftTargets NAMESPACE Weft:: FILE WeftConfig.cmake DESTINATION ${config_dir})
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake DESTINATION ${config_dir})

# Relative to the file itself, so that the prefix may be chosen at install time, or moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_needs " -l" pc_needs)
file(CONFIGURE OUTPUT weft.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@pc_to_include@

Name: Weft
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lweft
Libs.private: -l@pc_needs@
]])
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME weft)
  set(CPACK_PACKAGE_CONTACT "The Weft maintainers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Loaded on first need, so that dpkg-shlibdeps cannot see them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, libsndfile1")
  # The CUDA module is a component of its own, left out: NVIDIA's libraries are in no Debian package.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Weft;Unspecified;/")
  include(CPack)
endif()
