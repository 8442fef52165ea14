weft_add_folders(HEADERS graph)
# An importer spends its time in the graph builder that it calls, so it is built for a quick compile.
weft_folders_with(importers import/*.cpp)
foreach(folder IN LISTS importers)
  weft_folder_name(name ${folder})
  target_compile_options(weft_${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_include_directories(weft_${name} SYSTEM PRIVATE ${WEFT_PROTOZERO_INCLUDE_DIR})
endforeach()

# Each import/onnx/*/lower_NAME.cpp defines register_NAME. A linker would drop registration by static objects.
file(GLOB lowerings CONFIGURE_DEPENDS import/onnx/*/lower_*.cpp)
list(TRANSFORM lowerings REPLACE ".*/lower_([^/]*)\\.cpp$" "WEFT_LOWERINGS(\\1)")
list(JOIN lowerings "\n" lowerings)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/onnx_lowerings.inc CONTENT "${lowerings}\n")

# Each passes/fusions/NAME.cpp defines the rules of a pass.
file(GLOB fusions CONFIGURE_DEPENDS passes/fusions/*.cpp)
list(TRANSFORM fusions REPLACE ".*/([^/]*)\\.cpp$" "WEFT_LISTED_FUSION(\\1)")
list(JOIN fusions "\n" fusions)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/fusions.inc CONTENT "${fusions}\n")

target_link_libraries(weft_graph_import_samediff PRIVATE weft_schemas)
target_link_libraries(weft_graph_format PRIVATE weft_schemas)
target_include_directories(weft_graph_format SYSTEM PRIVATE ${WEFT_JSON_INCLUDE_DIR} ${WEFT_XXHASH_INCLUDE_DIR})

# Any change to a kernel or a pass retires the packed segments of older builds, with no version to remember.
weft_digest(kernel_sources_digest ops/*.h ops/*.cpp graph/passes/*.h graph/passes/*.cpp)
