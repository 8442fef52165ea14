# The seeds come from what the other tests already know how to make.
file(GLOB samples CONFIGURE_DEPENDS ops/registry/*samples.cpp)
target_sources(${name} PRIVATE ${samples} graph/random/random_graph.cpp graph/import/samediff/writer.cpp)
target_link_libraries(${name} PRIVATE weft_arrays weft_schemas)

if(WEFT_SANITIZE MATCHES "fuzzer")
  add_executable(weft_fuzzer fuzz/driver/main.cpp fuzz/targets.cpp fuzz/json_mutator.cpp fuzz/stateful_models.cpp)
  target_link_libraries(weft_fuzzer PRIVATE weft_objects weft_arrays weft_test_support)
  target_link_options(weft_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
