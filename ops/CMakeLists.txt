# For ops/core/vectorized.h. It links no OpenMP.
add_compile_options(-fopenmp-simd -fno-trapping-math $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

weft_add_folders(HEADERS ops EXCLUDE "^ops_cuda")
weft_compile_simd_together(gemm_unpacked normalize softmax)
weft_compile_simd_together(rescale quantize integer_depthwise digits)
weft_compile_simd_together(pool winograd interleave floats)
weft_compile_simd_together(convert elementwise)
weft_compile_simd_together(integer_pack spectrum)
weft_compile_simd_together(planes fft)

file(GLOB_RECURSE op_sources *.cpp *.def)
set(op_table ${PROJECT_BINARY_DIR}/generated/built_in_ops.cpp)
add_custom_command(
  OUTPUT ${op_table}
  COMMAND ${CMAKE_COMMAND} -DOPS_DIR=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${op_table} -P
          ${PROJECT_SOURCE_DIR}/cmake/ListOps.cmake
  DEPENDS ${op_sources} ${PROJECT_SOURCE_DIR}/cmake/ListOps.cmake
  COMMENT "Listing the ops"
  VERBATIM)
weft_library(weft_op_table ${op_table})

target_include_directories(weft_ops_blas SYSTEM PRIVATE ${WEFT_OPENBLAS_INCLUDE_DIRS})
set_source_files_properties(blas/openblas.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_OPENBLAS_FILE="${WEFT_OPENBLAS_FILE}")

# One of two files defines plan_fft.
if(WEFT_FFTW)
  set_source_files_properties(signal/without_fftw.cpp PROPERTIES HEADER_FILE_ONLY ON)
  weft_uses(weft_ops_signal PkgConfig::WEFT_FFTW3)
else()
  set_source_files_properties(signal/fftw.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# This one file leaves vectorising to the compiler.
set_source_files_properties(random/batch.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(weft_headers SYSTEM INTERFACE ${WEFT_RANDOM123_INCLUDE_DIR})
