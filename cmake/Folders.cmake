# Each source folder is one object library, weft_<path>. Linking weft_objects links them all.
add_library(weft_headers INTERFACE)
target_include_directories(weft_headers INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_BINARY_DIR}/generated)
target_include_directories(weft_headers SYSTEM INTERFACE ${WEFT_HIGHWAY_INCLUDE_DIR})

add_library(weft_objects INTERFACE)
target_link_libraries(weft_objects INTERFACE weft_headers Threads::Threads ${CMAKE_DL_LIBS})

# weft_library(NAME SOURCE...)
function(weft_library name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE weft_headers)
  target_sources(weft_objects INTERFACE $<TARGET_OBJECTS:${name}>)
endfunction()

# weft_folder_name(VARIABLE FOLDER): ops/blas gives ops_blas.
function(weft_folder_name variable folder)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  string(REPLACE "/" "_" name ${path})
  set(${variable} ${name} PARENT_SCOPE)
endfunction()

# weft_folders_with(VARIABLE PATTERN): the folders, at or below the current one, that hold such files.
function(weft_folders_with variable pattern)
  file(GLOB_RECURSE folders CONFIGURE_DEPENDS ${pattern})
  list(TRANSFORM folders REPLACE "/[^/]*$" "")
  list(REMOVE_DUPLICATES folders)
  set(${variable} ${folders} PARENT_SCOPE)
endfunction()

# weft_add_folders([HEADERS LAYER] [EXCLUDE REGEX]): a library for each folder of .cpp files, at or below the current one.
function(weft_add_folders)
  cmake_parse_arguments(arg "" "HEADERS;EXCLUDE" "" ${ARGN})
  weft_folders_with(folders *.cpp)
  foreach(folder IN LISTS folders)
    weft_folder_name(name ${folder})
    if(NOT arg_EXCLUDE OR NOT name MATCHES "${arg_EXCLUDE}")
      file(GLOB sources ${folder}/*.cpp)
      weft_library(weft_${name} ${sources})
      weft_compile_in_groups(weft_${name})
      if(arg_HEADERS)
        weft_precompile(weft_${name} ${arg_HEADERS})
      endif()
    endif()
  endforeach()
endfunction()

# weft_uses(TARGET LIBRARY...): the folder compiles against these, and whatever links Weft links them.
function(weft_uses target)
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_libraries(weft_objects INTERFACE ${ARGN})
endfunction()

# weft_digest(FUNCTION PATTERN...): defines weft::FUNCTION(), which changes with any source that the patterns match.
function(weft_digest function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(JOIN patterns "," patterns)
  set(output ${PROJECT_BINARY_DIR}/generated/${function}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/WriteDigest.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DPATTERNS=${patterns} -DOUTPUT=${output} -P ${script}
    DEPENDS ${sources} ${script}
    VERBATIM)
  weft_library(weft_${function} ${output})
endfunction()
