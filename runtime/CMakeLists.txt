weft_add_folders(HEADERS graph EXCLUDE "_cuda$")
weft_digest(graph_sources_digest graph/*.h graph/*.cpp runtime/model.cpp)
weft_digest(module_interface_digest base/*.h os/*.h ops/*.h ops/*.cpp graph/*.h runtime/device/*.h)

# libweft. The shared one exports the C API and nothing else, so that no symbol can clash with the host program's.
add_library(weft_shared SHARED)
add_library(weft_static STATIC)
foreach(library weft_shared weft_static)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:weft_objects>)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME weft LINKER_LANGUAGE CXX)
endforeach()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
# Never unloaded: threads and the op registry outlive any dlclose.
target_link_options(weft_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(weft_shared PROPERTIES EXPORT_NAME weft VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
add_library(Weft::weft ALIAS weft_shared)
add_library(Weft::weft_static ALIAS weft_static)

include(GNUInstallDirs)
set_source_files_properties(device/open_gpu.cpp PROPERTIES COMPILE_DEFINITIONS
                                                           WEFT_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
