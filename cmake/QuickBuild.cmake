# Most of a source file's compile time goes to parsing headers and instantiating the standard templates. So each
# layer parses its usual headers once, and the sources of a folder are compiled a few at a time.

set(weft_ops_headers algorithm array cmath cstring limits numeric ops/core/tensor/allocator.h ops/core/copy.h ops/core/op.h
                     ops/core/loops/strided.h)
set(weft_graph_headers ${weft_ops_headers} charconv map unordered_map unordered_set graph/io/bytes.h
                       graph/read_options.h graph/rewriter.h)
set(weft_tests_headers ${weft_graph_headers} gtest/gtest.h runtime/context.h thread)

set(weft_empty_source ${PROJECT_BINARY_DIR}/generated/empty.cpp)
file(CONFIGURE OUTPUT ${weft_empty_source} CONTENT "\n")

# weft_precompile(TARGET LAYER): the target's C++ sources start with weft_LAYER_headers, already parsed.
function(weft_precompile target layer)
  set(owner weft_precompiled_${layer})
  if(NOT TARGET ${owner})
    add_library(${owner} OBJECT EXCLUDE_FROM_ALL ${weft_empty_source})
    target_link_libraries(${owner} PRIVATE weft_headers)
    set_property(TARGET ${owner} PROPERTY CXX_COMPILER_LAUNCHER ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/without-old-output
                                                                ${CMAKE_CXX_COMPILER_LAUNCHER})
    # In angle brackets they stay relative, so that another checkout finds them in the compiler cache.
    list(TRANSFORM weft_${layer}_headers REPLACE ".+" "<\\0>" OUTPUT_VARIABLE headers)
    target_precompile_headers(${owner} PRIVATE ${headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
  target_compile_options(${target} PRIVATE -fPIC)  # As the headers were. A program's sources would get -fPIE.
endfunction()

# weft_compile_in_groups(TARGET): the names that its sources keep to themselves must differ from source to source.
function(weft_compile_in_groups target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)
endfunction()

# weft_compile_simd_together(NAME...): these sources of ops/simd share one parse of Highway for each instruction set.
function(weft_compile_simd_together)
  string(MAKE_C_IDENTIFIER simd_${ARGV0} group)
  string(APPEND group .cpp)
  list(TRANSFORM ARGV REPLACE ".+" "ops/simd/\\0.cpp" OUTPUT_VARIABLE members)
  list(TRANSFORM members REPLACE ".+" "#include \"\\0\"" OUTPUT_VARIABLE includes)
  list(JOIN includes "\n" includes)
  # Each member names itself as the file to include again, so the group has the last word.
  set(itself "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${group}\"")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${group}
       CONTENT "${itself}\n#include \"ops/simd/per_target.h\"\n${includes}\n${itself}\n")
  target_sources(weft_ops_simd PRIVATE ${PROJECT_BINARY_DIR}/generated/${group})
  list(TRANSFORM members PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${members} PROPERTIES HEADER_FILE_ONLY ON)
endfunction()
