target_link_libraries(${name} PRIVATE weft_arrays)
target_compile_definitions(${name} PRIVATE WEFT_PROGRAM="$<TARGET_FILE:weft>")
add_dependencies(${name} weft)
