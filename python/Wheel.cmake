# The wheel carries the module, the `weft` command, and every library of theirs that a bare system lacks.
install(TARGETS weft_python LIBRARY DESTINATION weft COMPONENT python)
install(TARGETS weft RUNTIME DESTINATION weft/bin COMPONENT python)
if(TARGET weft_cuda)
  install(TARGETS weft_cuda LIBRARY DESTINATION weft/lib COMPONENT python)
endif()

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries' own dependencies.
set_target_properties(weft_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(weft PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
target_link_options(weft_python PRIVATE LINKER:--disable-new-dtags)
target_link_options(weft PRIVATE LINKER:--disable-new-dtags)

find_library(WEFT_OPENBLAS_RUNTIME libopenblas.so.0 REQUIRED)
find_library(WEFT_SNDFILE_RUNTIME libsndfile.so.1 REQUIRED)
install(CODE "set(loaded_on_need \"${WEFT_OPENBLAS_RUNTIME};${WEFT_SNDFILE_RUNTIME}\")" COMPONENT python)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
       EXECUTABLES $<TARGET_FILE:weft> MODULES $<TARGET_FILE:weft_python> ${loaded_on_need}
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  file(MAKE_DIRECTORY ${CMAKE_INSTALL_PREFIX}/weft/lib)
  foreach(library IN LISTS libraries loaded_on_need)
    cmake_path(GET library FILENAME soname)
    file(COPY_FILE ${library} ${CMAKE_INSTALL_PREFIX}/weft/lib/${soname})
  endforeach()
]] COMPONENT python)
