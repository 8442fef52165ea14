# Built with Weft's tests, or by itself against an installed Weft: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(WeftExamples LANGUAGES C CXX)
if(NOT TARGET Weft::weft)
  find_package(Weft REQUIRED)
endif()

add_executable(run_model c/run_model.c)
target_link_libraries(run_model PRIVATE Weft::weft)

add_executable(run_model_static c/run_model.c)
target_link_libraries(run_model_static PRIVATE Weft::weft_static)

add_executable(stream_filter streaming/stream_filter.cpp)
target_link_libraries(stream_filter PRIVATE Weft::weft)

add_executable(audio_callback streaming/audio_callback.c)
target_link_libraries(audio_callback PRIVATE Weft::weft m)

# A plug-in takes Weft's headers and links nothing of it.
add_library(soft_clip MODULE plugin/soft_clip.c)
target_include_directories(soft_clip PRIVATE $<TARGET_PROPERTY:Weft::weft,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(soft_clip PRIVATE m)
