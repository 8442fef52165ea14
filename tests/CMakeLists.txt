find_package(GTest REQUIRED)

# Unoptimised tests compile three times faster. The code under test is optimised all the same.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support_sources})
target_link_libraries(weft_test_support PUBLIC weft_headers GTest::gtest)
weft_precompile(weft_test_support tests)
target_link_libraries(weft_precompiled_tests PRIVATE GTest::gtest)

# Each folder that holds a *_test.cpp is one program: tests/ops/blas gives test_ops_blas. They run from the root.
weft_folders_with(folders *_test.cpp)
foreach(folder IN LISTS folders)
  weft_folder_name(name ${folder})
  string(REGEX REPLACE "^tests" "test" name ${name})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE weft_objects weft_test_support GTest::gtest_main)
  if(NOT name STREQUAL "test_capi")  # It sees only the public headers.
    weft_precompile(${name} tests)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WEFT_VERIFY_PLANS=1)
  if(EXISTS ${folder}/extra.cmake)
    include(${folder}/extra.cmake)  # What this program needs beyond the rest.
  endif()
endforeach()

# The kernels again, on each narrower instruction set that this processor runs.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT WEFT_SANITIZE)
  set(caps baseline)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512bw" LIMIT_COUNT 1)
  if(has_avx512)
    list(APPEND caps avx2)
  endif()
  foreach(cap IN LISTS caps)
    foreach(name graph_passes ops_blas ops_conv ops_elementwise ops_nn ops_quant ops_recurrent ops_reduce ops_registry
                 ops_signal ops_simd)
      add_test(NAME ${cap}_${name} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
      set_tests_properties(${cap}_${name} PROPERTIES ENVIRONMENT WEFT_SIMD=${cap})
    endforeach()
  endforeach()
endif()

# Outside data sets, which are skipped where they are absent.
foreach(format onnx samediff)
  add_test(NAME ${format}_cases COMMAND ${PROJECT_SOURCE_DIR}/tools/check-${format})
  set_tests_properties(${format}_cases PROPERTIES ENVIRONMENT "WEFT=$<TARGET_FILE:weft>;WEFT_VERIFY_PLANS=1"
                                                  SKIP_REGULAR_EXPRESSION "^Skipped ")
endforeach()
