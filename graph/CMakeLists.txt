weft_add_folders()

# Each import/onnx/lower_NAME.cpp defines register_NAME. A linker would drop registration by static objects.
file(GLOB lowerings CONFIGURE_DEPENDS import/onnx/lower_*.cpp)
list(TRANSFORM lowerings REPLACE ".*/lower_([^/]*)\\.cpp$" "WEFT_LOWERINGS(\\1)")
list(JOIN lowerings "\n" lowerings)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/onnx_lowerings.inc CONTENT "${lowerings}\n")
target_include_directories(weft_graph_import_onnx SYSTEM PRIVATE ${WEFT_PROTOZERO_INCLUDE_DIR})
