target_link_libraries(${name} PRIVATE weft_schemas)
