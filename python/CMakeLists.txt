# The package is usable in place, with PYTHONPATH=<build>/python.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
endif()
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel needs Python's headers (python3-dev on Debian) and nanobind")
  endif()
  message(STATUS "No Python with nanobind: the Python package is not built")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/weft)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(weft_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN weft ${sources})
target_link_libraries(weft_python PRIVATE weft_objects)
target_link_options(weft_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*.py weft/*.pyi weft/py.typed
                                                                                     weft/METADATA)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  include(Wheel.cmake)
elseif(WEFT_TESTS)
  add_test(NAME test_python COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider tests/python
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(test_python PROPERTIES ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/python;WEFT_BUILD_DIR=${PROJECT_BINARY_DIR}")
  if(TARGET weft_cuda_emulated)
    add_test(NAME test_python_emulated WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/python
             COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider test_gpu.py test_onnx_runtime_ops.py)
    get_test_property(test_python ENVIRONMENT environment)
    set_property(TEST test_python_emulated PROPERTY ENVIRONMENT ${environment} WEFT_TEST_DEVICE=cuda
                                                                WEFT_CUDA_MODULE=$<TARGET_FILE:weft_cuda_emulated>)
  endif()
endif()
