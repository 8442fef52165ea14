find_package(GTest REQUIRED)

# Unoptimised tests compile three times faster. The code under test is optimised all the same.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support_sources})
target_link_libraries(weft_test_support PUBLIC weft_headers GTest::gtest)

# Each folder that holds a *_test.cpp is one program: tests/ops/blas gives test_ops_blas. They run from the root.
weft_folders_with(folders *_test.cpp)
foreach(folder IN LISTS folders)
  weft_folder_name(name ${folder})
  string(REGEX REPLACE "^tests" "test" name ${name})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE weft_objects weft_test_support GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WEFT_VERIFY_PLANS=1)
  if(EXISTS ${folder}/extra.cmake)
    include(${folder}/extra.cmake)  # What this program needs beyond the rest.
  endif()
endforeach()
