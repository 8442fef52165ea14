add_dependencies(test_examples weft)
target_compile_definitions(test_examples PRIVATE WEFT_COMMAND="$<TARGET_FILE:weft>"
                                                 WEFT_OUTPUT_DIR="${CMAKE_CURRENT_BINARY_DIR}/example output")
