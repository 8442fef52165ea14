cmake_minimum_required(VERSION 3.25)
project(Weft VERSION 0.1.0 DESCRIPTION "A graph executor for neural networks and signal processing" LANGUAGES C CXX)

option(WEFT_CUDA "Build the CUDA back end if nvcc is present" ON)
option(WEFT_FFTW "Compute FFTs with FFTW (GPL); otherwise with KISS FFT (BSD)" ON)
option(WEFT_PYTHON "Build the Python package if nanobind is present" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)

add_subdirectory(schema)
add_subdirectory(ops)
add_subdirectory(graph)
add_subdirectory(runtime)
add_subdirectory(tools)

if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(WEFT_PYTHON)
  add_subdirectory(python)
endif()

include(cmake/Install.cmake)
