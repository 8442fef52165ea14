# One program tests the CUDA module twice: as it is, on a GPU, and as built against the emulator.
file(GLOB samples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/ops/registry/*samples.cpp)
target_sources(test_cuda PRIVATE ${samples} ${PROJECT_SOURCE_DIR}/tests/runtime/streams/random_graphs.cpp)
set_tests_properties(test_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "nothing was tested on a GPU")
if(NOT TARGET weft_cuda OR NOT WEFT_FFTW)
  return()
endif()
add_dependencies(test_cuda weft_cuda)

file(GLOB emulator_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/emulator/*.cpp)
set_source_files_properties(${emulator_sources} PROPERTIES COMPILE_OPTIONS "-O1;-fvisibility=default")
foreach(source IN LISTS WEFT_CUDA_KERNEL_SOURCES)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
  if(NOT path STREQUAL "ops/cuda/radix_sort.cu")
    file(CONFIGURE OUTPUT emulated/${path}.cpp CONTENT "#include \"${path}\"\n")
    list(APPEND emulator_sources ${CMAKE_CURRENT_BINARY_DIR}/emulated/${path}.cpp)
  endif()
endforeach()
add_library(weft_cuda_emulated MODULE ${emulator_sources})
target_include_directories(weft_cuda_emulated SYSTEM PRIVATE ${WEFT_OPENBLAS_INCLUDE_DIRS})
# A vector load from a misaligned address would crash a GPU.
target_compile_options(weft_cuda_emulated PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
target_link_libraries(weft_cuda_emulated PRIVATE weft_cuda_host ${WEFT_OPENBLAS_LINK_LIBRARIES} PkgConfig::WEFT_FFTW3
                                                 CUDA::cusparse ${WEFT_CUDNN_LIBRARY})
target_link_options(weft_cuda_emulated PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/emulator/exports.map
                    LINKER:-z,defs,--wrap=dlopen,-Bsymbolic,--no-as-needed)

add_test(NAME test_cuda_emulated COMMAND test_cuda --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(test_cuda_emulated PROPERTIES FAIL_REGULAR_EXPRESSION "nothing was tested on a GPU" ENVIRONMENT
                     "WEFT_VERIFY_PLANS=1;WEFT_CUDA_MODULE=$<TARGET_FILE:weft_cuda_emulated>")

add_test(NAME onnx_cases_emulated COMMAND ${PROJECT_SOURCE_DIR}/tools/check-onnx --device cuda)
set_tests_properties(onnx_cases_emulated PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped " ENVIRONMENT
                     "WEFT=$<TARGET_FILE:weft>;WEFT_VERIFY_PLANS=1;WEFT_CUDA_MODULE=$<TARGET_FILE:weft_cuda_emulated>")
