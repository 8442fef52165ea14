# For ops/core/loops/vectorized.h. It links no OpenMP.
add_compile_options(-fopenmp-simd -fno-trapping-math $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

weft_add_folders(HEADERS ops EXCLUDE "^ops_(cuda|simd)")

# These sources include themselves, once for each instruction set.
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS simd/*.cpp)
weft_library(weft_ops_simd ${simd_sources})
weft_compile_simd_together(gemm/gemm_unpacked math/normalize math/softmax)
weft_compile_simd_together(integer/rescale integer/quantize integer/integer_depthwise gemm/digits)
weft_compile_simd_together(conv/pool conv/winograd signal/interleave math/floats)
weft_compile_simd_together(math/convert math/elementwise)
weft_compile_simd_together(integer/integer_pack signal/spectrum)
weft_compile_simd_together(conv/planes signal/fft)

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
