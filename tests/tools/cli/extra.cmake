target_link_libraries(${name} PRIVATE weft_arrays)
target_compile_definitions(${name} PRIVATE WEFT_PROGRAM="$<TARGET_FILE:weft>"
                                           WEFT_SOFT_CLIP_PLUGIN="$<TARGET_FILE:soft_clip>")
add_dependencies(${name} weft soft_clip)
