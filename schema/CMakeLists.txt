# Each NAME.fbs becomes the header "schema/NAME_generated.h" of whatever links weft_schemas.
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
set(folder ${PROJECT_BINARY_DIR}/generated/schema)
foreach(schema IN LISTS schemas)
  get_filename_component(name ${schema} NAME_WE)
  add_custom_command(
    OUTPUT ${folder}/${name}_generated.h
    COMMAND ${WEFT_FLATC} --cpp --scoped-enums -o ${folder} ${schema}
    DEPENDS ${schema}
    VERBATIM)
  list(APPEND headers ${folder}/${name}_generated.h)
endforeach()
add_custom_target(weft_schema_headers DEPENDS ${headers})

add_library(weft_schemas INTERFACE)
add_dependencies(weft_schemas weft_schema_headers)
target_include_directories(weft_schemas SYSTEM INTERFACE ${WEFT_FLATBUFFERS_INCLUDE_DIR})
