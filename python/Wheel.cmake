# The wheel carries the module, the `weft` command, and the libraries that they load on first need. What those are
# linked with is added by build_backend/weft_backend.py.
install(TARGETS weft_python LIBRARY DESTINATION weft COMPONENT python)
install(TARGETS weft RUNTIME DESTINATION weft/bin COMPONENT python)
if(TARGET weft_cuda)
  install(TARGETS weft_cuda LIBRARY DESTINATION weft/lib COMPONENT python)
endif()
set_target_properties(weft_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(weft PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

# Only the routines that Weft calls. The whole of OpenBLAS would need the Fortran runtime, which is under the GPL.
find_library(WEFT_OPENBLAS_ARCHIVE libopenblas.a HINTS ${WEFT_OPENBLAS_LIBRARY_DIRS} REQUIRED)
file(STRINGS ${PROJECT_SOURCE_DIR}/ops/blas/openblas.cpp routines REGEX "^ +WEFT_OPENBLAS_FUNCTION")
string(REGEX MATCHALL "(cblas|openblas)_[a-z_]+" routines "${routines}")
set(exports ${CMAKE_CURRENT_BINARY_DIR}/openblas.map)
file(GENERATE OUTPUT ${exports} CONTENT "{ global: ${routines}; local: *; };\n")
list(TRANSFORM routines PREPEND LINKER:-u,)
add_library(weft_openblas MODULE ${weft_empty_source})
target_link_libraries(weft_openblas PRIVATE ${WEFT_OPENBLAS_ARCHIVE} Threads::Threads m)
target_link_options(weft_openblas PRIVATE ${routines} LINKER:--version-script=${exports} LINKER:-z,defs)

# It is empty, but a search for a symbol goes on to what it is linked with.
find_library(WEFT_SNDFILE_LIBRARY sndfile REQUIRED)
add_library(weft_sndfile MODULE ${weft_empty_source})
target_link_libraries(weft_sndfile PRIVATE -Wl,--no-as-needed ${WEFT_SNDFILE_LIBRARY})

install(TARGETS weft_openblas weft_sndfile LIBRARY DESTINATION weft/lib COMPONENT python)

add_custom_target(weft_wheel)
add_dependencies(weft_wheel weft weft_python weft_openblas weft_sndfile)
if(TARGET weft_cuda)
  add_dependencies(weft_wheel weft_cuda)
endif()
