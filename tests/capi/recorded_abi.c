/* The ABI as released, on 64-bit Linux. This file stops compiling if a signature, a field or a constant
 * changes, and check-symbols fails if the library exports anything else. Add to it; never edit a line. */
#include <weft/plugin.h>

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)
#define HOLDS(condition) typedef char NAMED(line_, __LINE__)[(condition) ? 1 : -1]
#define FUNCTION(name, result, parameters) \
  HOLDS(__builtin_types_compatible_p(__typeof__(name), result parameters))
#define FIELD(type, name, offset, size) \
  HOLDS(offsetof(type, name) == (offset) && sizeof(__typeof__(((type*)0)->name)) == (size))

/* clang-format off */
FUNCTION(weft_version, int32_t, (void));
FUNCTION(weft_last_error, const char*, (void));
FUNCTION(weft_dtype_name, const char*, (weft_dtype));
FUNCTION(weft_dtype_bits, int32_t, (weft_dtype));
FUNCTION(weft_model_load, weft_status, (const char*, const weft_load_options*, weft_model**));
FUNCTION(weft_model_load_memory, weft_status, (const void*, size_t, const weft_load_options*, weft_model**));
FUNCTION(weft_model_free, void, (weft_model*));
FUNCTION(weft_model_input_count, size_t, (const weft_model*));
FUNCTION(weft_model_output_count, size_t, (const weft_model*));
FUNCTION(weft_model_input, const weft_value_info*, (const weft_model*, size_t));
FUNCTION(weft_model_output, const weft_value_info*, (const weft_model*, size_t));
FUNCTION(weft_model_metadata_key, const char*, (const weft_model*, size_t));
FUNCTION(weft_model_metadata, const char*, (const weft_model*, const char*));
FUNCTION(weft_model_provenance, const char*, (const weft_model*, const char*));
FUNCTION(weft_context_create, weft_status, (const weft_model*, weft_context**));
FUNCTION(weft_context_free, void, (weft_context*));
FUNCTION(weft_context_bind_input, weft_status, (weft_context*, const char*, const weft_tensor*));
FUNCTION(weft_context_bind_output, weft_status, (weft_context*, const char*, const weft_tensor*));
FUNCTION(weft_context_place_output, weft_status, (weft_context*, const char*, int32_t));
FUNCTION(weft_context_run, weft_status, (weft_context*));
FUNCTION(weft_context_run_async, weft_status, (weft_context*, void*));
FUNCTION(weft_context_wait, weft_status, (weft_context*));
FUNCTION(weft_context_cancel, weft_status, (weft_context*));
FUNCTION(weft_context_set_timeout, weft_status, (weft_context*, double));
FUNCTION(weft_context_output, weft_status, (weft_context*, const char*, weft_tensor*));
FUNCTION(weft_context_bind_dlpack, weft_status, (weft_context*, const char*, struct DLManagedTensorVersioned*));
FUNCTION(weft_context_output_dlpack, weft_status, (weft_context*, const char*, struct DLManagedTensorVersioned**));
FUNCTION(weft_context_link_state, weft_status, (weft_context*, const char*, const char*));
FUNCTION(weft_context_reset_state, weft_status, (weft_context*));
FUNCTION(weft_context_save_state, weft_status, (weft_context*, const void**, size_t*));
FUNCTION(weft_context_restore_state, weft_status, (weft_context*, const void*, size_t));
FUNCTION(weft_context_prepare, weft_status, (weft_context*));
FUNCTION(weft_context_set_seed, weft_status, (weft_context*, uint64_t));
FUNCTION(weft_context_set_memory_cap, weft_status, (weft_context*, int64_t));
FUNCTION(weft_context_memory, weft_status, (weft_context*, int64_t*, int64_t*));
FUNCTION(weft_context_trim, weft_status, (weft_context*));
FUNCTION(weft_graph_create, weft_status, (weft_graph**));
FUNCTION(weft_graph_free, void, (weft_graph*));
FUNCTION(weft_graph_add_input, weft_status, (weft_graph*, const char*, weft_dtype, int32_t, const int64_t*, const char* const*));
FUNCTION(weft_graph_add_constant, weft_status, (weft_graph*, const char*, const weft_tensor*));
FUNCTION(weft_graph_add_node, weft_status, (weft_graph*, const char*, const char* const*, size_t, const char* const*, size_t, const char*));
FUNCTION(weft_graph_add_output, weft_status, (weft_graph*, const char*));
FUNCTION(weft_graph_save, weft_status, (const weft_graph*, const char*));
FUNCTION(weft_model_create, weft_status, (const weft_graph*, const weft_load_options*, weft_model**));
FUNCTION(weft_plugin_load, weft_status, (const char*));

FIELD(weft_tensor, data, 0, 8);
FIELD(weft_tensor, dtype, 8, 4);
FIELD(weft_tensor, rank, 12, 4);
FIELD(weft_tensor, shape, 16, 8);
FIELD(weft_tensor, strides, 24, 8);
FIELD(weft_tensor, device_type, 32, 4);
FIELD(weft_tensor, device_index, 36, 4);
HOLDS(sizeof(weft_tensor) == 40);

FIELD(weft_load_options, struct_size, 0, 8);
FIELD(weft_load_options, flags, 8, 4);
FIELD(weft_load_options, threads, 12, 4);
FIELD(weft_load_options, device, 16, 8);
FIELD(weft_load_options, fetch, 24, 8);
FIELD(weft_load_options, fetch_count, 32, 8);
FIELD(weft_load_options, log, 40, 8);
FIELD(weft_load_options, log_user_data, 48, 8);
FIELD(weft_load_options, memory_cap, 56, 8);
FIELD(weft_load_options, max_nodes, 64, 8);
FIELD(weft_load_options, max_nesting, 72, 8);
FIELD(weft_load_options, max_folded_bytes, 80, 8);
FIELD(weft_load_options, stream, 88, 8);
FIELD(weft_load_options, stream_count, 96, 8);
FIELD(weft_load_options, chunk, 104, 8);
FIELD(weft_load_options, cache_dir, 112, 8);
FIELD(weft_load_options, cache_bytes, 120, 8);

FIELD(weft_value_info, name, 0, 8);
FIELD(weft_value_info, dtype, 8, 4);
FIELD(weft_value_info, rank, 12, 4);
FIELD(weft_value_info, shape, 16, 8);
FIELD(weft_value_info, dim_names, 24, 8);
FIELD(weft_value_info, optional, 32, 4);
FIELD(weft_value_info, sequence, 36, 4);

FIELD(weft_call, struct_size, 0, 8);
FIELD(weft_call, user_data, 8, 8);
FIELD(weft_call, inputs, 16, 8);
FIELD(weft_call, outputs, 24, 8);
FIELD(weft_call, ints, 32, 8);
FIELD(weft_call, floats, 40, 8);
FIELD(weft_call, string, 48, 8);
FIELD(weft_call, set_shape, 56, 8);
FIELD(weft_call, scratch, 64, 8);

FIELD(weft_port, name, 0, 8);
FIELD(weft_port, dtype, 8, 4);
HOLDS(sizeof(weft_port) == 16);

FIELD(weft_op, struct_size, 0, 8);
FIELD(weft_op, name, 8, 8);
FIELD(weft_op, doc, 16, 8);
FIELD(weft_op, inputs, 24, 8);
FIELD(weft_op, input_count, 32, 8);
FIELD(weft_op, outputs, 40, 8);
FIELD(weft_op, output_count, 48, 8);
FIELD(weft_op, dtypes, 56, 8);
FIELD(weft_op, attrs, 64, 8);
FIELD(weft_op, flags, 72, 4);
FIELD(weft_op, shape, 80, 8);
FIELD(weft_op, kernel, 88, 8);
FIELD(weft_op, user_data, 96, 8);

FIELD(weft_registry, struct_size, 0, 8);
FIELD(weft_registry, add_op, 8, 8);

HOLDS(WEFT_OK == 0 && WEFT_ERROR_ARGUMENT == 1 && WEFT_ERROR_MODEL == 2);
HOLDS(WEFT_ERROR_UNSUPPORTED == 3 && WEFT_ERROR_IO == 4 && WEFT_ERROR_MEMORY == 5);
HOLDS(WEFT_ERROR_LIMIT == 6 && WEFT_ERROR_CANCELLED == 7 && WEFT_ERROR_DEADLINE == 8);
HOLDS(WEFT_ERROR_DEVICE == 9 && WEFT_ERROR_INTERNAL == 10 && WEFT_BOOL == 1);
HOLDS(WEFT_INT8 == 2 && WEFT_INT16 == 3 && WEFT_INT32 == 4);
HOLDS(WEFT_INT64 == 5 && WEFT_UINT8 == 6 && WEFT_UINT16 == 7);
HOLDS(WEFT_UINT32 == 8 && WEFT_UINT64 == 9 && WEFT_FLOAT16 == 10);
HOLDS(WEFT_BFLOAT16 == 11 && WEFT_FLOAT32 == 12 && WEFT_FLOAT64 == 13);
HOLDS(WEFT_COMPLEX64 == 14 && WEFT_COMPLEX128 == 15 && WEFT_FLOAT8_E4M3FN == 16);
HOLDS(WEFT_FLOAT8_E4M3FNUZ == 17 && WEFT_FLOAT8_E5M2 == 18 && WEFT_FLOAT8_E5M2FNUZ == 19);
HOLDS(WEFT_FLOAT8_E8M0FNU == 20 && WEFT_FLOAT4_E2M1FN == 21 && WEFT_INT4 == 22);
HOLDS(WEFT_UINT4 == 23 && WEFT_INT2 == 24 && WEFT_UINT2 == 25);
HOLDS(WEFT_DEVICE_CPU == 0 && WEFT_DEVICE_CUDA == 1 && WEFT_LOAD_NO_PASSES == 1);
HOLDS(WEFT_LOAD_COPY_WEIGHTS == 2 && WEFT_LOAD_ALLOW_TF32 == 4 && WEFT_OP_STATEFUL == 1);
HOLDS(WEFT_LOAD_FLUSH_SUBNORMALS == 8 && WEFT_LOAD_NO_CUDA_GRAPHS == 16);
HOLDS(WEFT_MAX_RANK == 12);
HOLDS(WEFT_STRING == 26);
/* clang-format on */
