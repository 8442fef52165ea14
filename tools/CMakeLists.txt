pkg_check_modules(WEFT_LIBZIP REQUIRED IMPORTED_TARGET libzip)  # Its CMake package is broken on Debian 12.
find_path(WEFT_SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_path(WEFT_CLI11_INCLUDE_DIR CLI/App.hpp REQUIRED)

# Archives and sound are the command line's business: the library depends on neither.
file(GLOB array_sources CONFIGURE_DEPENDS arrays/*.cpp)
add_library(weft_arrays STATIC ${array_sources})
target_link_libraries(weft_arrays PRIVATE weft_headers PkgConfig::WEFT_LIBZIP ${CMAKE_DL_LIBS})
weft_precompile(weft_arrays graph)
target_include_directories(weft_arrays SYSTEM PRIVATE ${WEFT_SNDFILE_INCLUDE_DIR})
set_source_files_properties(arrays/wav.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_SNDFILE_FILE="${WEFT_SNDFILE_FILE}")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(weft ${cli_sources})
target_link_libraries(weft PRIVATE weft_objects weft_arrays)
target_include_directories(weft SYSTEM PRIVATE ${WEFT_CLI11_INCLUDE_DIR})
weft_precompile(weft graph)
weft_compile_in_groups(weft)
# Parsing and printing take no time, so they are built for a quick compile.
target_compile_options(weft PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_property(SOURCE cli/command_line.cpp PROPERTY COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
set_property(SOURCE cli/command_line.cpp PROPERTY COMPILE_OPTIONS -Og)

if(WEFT_TESTS)
  foreach(program c_api_latency chunk_latency)
    add_executable(${program} bench/${program}.c)
    target_link_libraries(${program} PRIVATE Weft::weft)
  endforeach()
endif()
