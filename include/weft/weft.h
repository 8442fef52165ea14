/* Weft's C API, in C99. docs/embedding.md is the guide.
 *
 * - Errors. A function that can fail returns a weft_status, and weft_last_error() then explains. Null or
 *   wrong arguments are errors too. The library prints nothing, never exits and lets no exception out.
 * - Ownership. What a `create` or `load` function makes, the matching `free` releases; freeing null does
 *   nothing. Strings and structs that you pass are read during the call only, unless it says otherwise.
 * - Threads. A model is immutable: any number of threads may use it. A context or a graph serves one thread
 *   at a time; only weft_context_cancel may be called at any moment.
 * - fork. It may come at any moment. A child may use models, and contexts that were idle, on the CPU.
 * - Versions. Nothing here is ever changed or removed. A struct that starts with `struct_size` may grow.
 */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_API __attribute__((visibility("default")))

#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0
#define WEFT_VERSION (WEFT_VERSION_MAJOR * 1000000 + WEFT_VERSION_MINOR * 1000 + WEFT_VERSION_PATCH)

/* The WEFT_VERSION of the library that is running. */
WEFT_API int32_t weft_version(void);

/* ---- Errors ---- */

typedef int32_t weft_status;
enum {
  WEFT_OK = 0,
  WEFT_ERROR_ARGUMENT = 1,    /* A wrong input, attribute, option or call. */
  WEFT_ERROR_MODEL = 2,       /* A damaged file, or a graph that makes no sense. */
  WEFT_ERROR_UNSUPPORTED = 3, /* A valid model that needs something which Weft lacks. */
  WEFT_ERROR_IO = 4,
  WEFT_ERROR_MEMORY = 5,
  WEFT_ERROR_LIMIT = 6,
  WEFT_ERROR_CANCELLED = 7,
  WEFT_ERROR_DEADLINE = 8,
  WEFT_ERROR_DEVICE = 9,
  WEFT_ERROR_INTERNAL = 10
};

/* The message of this thread's latest failure, in UTF-8. Valid until its next one. Never null. */
WEFT_API const char* weft_last_error(void);

/* ---- Tensors ---- */

typedef int32_t weft_dtype;
enum {
  WEFT_BOOL = 1, /* One byte, 0 or 1. */
  WEFT_INT8 = 2,
  WEFT_INT16 = 3,
  WEFT_INT32 = 4,
  WEFT_INT64 = 5,
  WEFT_UINT8 = 6,
  WEFT_UINT16 = 7,
  WEFT_UINT32 = 8,
  WEFT_UINT64 = 9,
  WEFT_FLOAT16 = 10,
  WEFT_BFLOAT16 = 11,
  WEFT_FLOAT32 = 12,
  WEFT_FLOAT64 = 13,
  WEFT_COMPLEX64 = 14,
  WEFT_COMPLEX128 = 15,
  WEFT_FLOAT8_E4M3FN = 16,
  WEFT_FLOAT8_E4M3FNUZ = 17,
  WEFT_FLOAT8_E5M2 = 18,
  WEFT_FLOAT8_E5M2FNUZ = 19,
  WEFT_FLOAT8_E8M0FNU = 20,
  /* Narrower than a byte: always dense, the first element in a byte's lowest bits. */
  WEFT_FLOAT4_E2M1FN = 21,
  WEFT_INT4 = 22,
  WEFT_UINT4 = 23,
  WEFT_INT2 = 24,
  WEFT_UINT2 = 25,
  /* Each element is a `const char*`, to UTF-8. An output may point to the text of an input. */
  WEFT_STRING = 26
};

/* A static string such as "float32", and the bits of one element; null and 0 for what is no dtype. */
WEFT_API const char* weft_dtype_name(weft_dtype dtype);
WEFT_API int32_t weft_dtype_bits(weft_dtype dtype);

#define WEFT_MAX_RANK 12

enum { WEFT_DEVICE_CPU = 0, WEFT_DEVICE_CUDA = 1 };

/* A view of elements. It owns nothing. Fields left zero mean a dense tensor in host memory. */
typedef struct weft_tensor {
  void* data; /* The element whose indices are all 0, aligned for its dtype. */
  weft_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements, of any sign; null for row-major order. */
  int32_t device_type;
  int32_t device_index;
} weft_tensor;

/* ---- Models ---- */

typedef struct weft_model weft_model;

/* Called on whichever thread is loading or running. The message is valid during the call. */
typedef void (*weft_log_callback)(void* user_data, const char* message);

enum {
  WEFT_LOAD_NO_PASSES = 1,        /* Run the graph as it is written: the CLI's -O0. */
  WEFT_LOAD_COPY_WEIGHTS = 2,     /* Read a .weft file instead of mapping it, so that it may change. */
  WEFT_LOAD_ALLOW_TF32 = 4,       /* Let float32 GEMMs on a GPU round their operands to 10 bits. */
  WEFT_LOAD_FLUSH_SUBNORMALS = 8, /* Count subnormal floats as zero on the CPU, during a run only. */
  WEFT_LOAD_NO_CUDA_GRAPHS = 16   /* Launch every kernel directly, and never capture a stream. */
};

/* An input whose signal arrives in chunks. */
typedef struct weft_stream_input {
  const char* name;
  int64_t axis; /* Of time. */
} weft_stream_input;

/* Start from `weft_load_options options = {sizeof options};`: zero is each field's default. */
typedef struct weft_load_options {
  size_t struct_size;
  uint32_t flags;
  int32_t threads;    /* The caller's included. Default: all that the process may use. */
  const char* device; /* "cpu" (the default), "cuda", "cuda:N" or "auto". */
  /* The values to compute in place of the model's outputs, intermediates included. */
  const char* const* fetch;
  size_t fetch_count;
  weft_log_callback log; /* Receives warnings, for as long as the model or one of its contexts lives. */
  void* log_user_data;
  int64_t memory_cap; /* The bytes that loading may allocate; also each new context's cap. */
  /* See docs/reliability.md. */
  int64_t max_nodes;
  int64_t max_nesting;
  int64_t max_folded_bytes;
  /* Has a whole-signal model take `chunk` steps of these inputs in each run. See docs/streaming.md. */
  const weft_stream_input* stream;
  size_t stream_count;
  int64_t chunk;
  /* A folder in which to keep packed models for later starts, and its size. Default: the environment's
   * WEFT_CACHE_DIR, or else none; and WEFT_CACHE_BYTES, or else 4 GiB. */
  const char* cache_dir;
  int64_t cache_bytes;
} weft_load_options;

/* Loads a .weft, JSON, ONNX or SameDiff file, recognised by content. `options` may be null. */
WEFT_API weft_status weft_model_load(const char* path, const weft_load_options* options, weft_model** model);
/* The same from bytes, which are copied as needed. The model cannot name other files. */
WEFT_API weft_status weft_model_load_memory(const void* data, size_t size, const weft_load_options* options,
                                            weft_model** model);
/* The model's contexts stay usable: the last one releases it. */
WEFT_API void weft_model_free(weft_model* model);

/* An input or output. Owned by the model, and valid until weft_model_free. Fields may be added at the end. */
typedef struct weft_value_info {
  const char* name;
  weft_dtype dtype;
  int32_t rank;                 /* -1 if it is not known before a run. */
  const int64_t* shape;         /* -1 for a size that may vary. */
  const char* const* dim_names; /* Such as "batch", or "". Axes of one name are meant to have one size. */
  int32_t optional;    /* Nonzero for an input that need not be bound, or an output that may be absent. */
  int32_t sequence;    /* Nonzero for a list of tensors, which this API can only carry as state. */
  int32_t has_default; /* Nonzero for an input whose elements the model has, unless you bind others. */
  /* Null, unless each row stands for a map: then the key of each column, as int64 or strings. */
  const weft_tensor* map_keys;
  /* The shape as the file states it, with the sizes that Weft knows filled in. Weft does not rely on it. */
  int32_t stated_rank;
  const int64_t* stated_shape;
  const char* const* stated_dim_names;
} weft_value_info;

/* These return 0 or null for a null model or an index past the end. */
WEFT_API size_t weft_model_input_count(const weft_model* model);
WEFT_API size_t weft_model_output_count(const weft_model* model);
WEFT_API const weft_value_info* weft_model_input(const weft_model* model, size_t index);
WEFT_API const weft_value_info* weft_model_output(const weft_model* model, size_t index);
/* The file's metadata, as strings that the model owns. */
WEFT_API const char* weft_model_metadata_key(const weft_model* model, size_t index);
WEFT_API const char* weft_model_metadata(const weft_model* model, const char* key);
/* What an ONNX file says of itself, or null: its "producer", "domain", "version", "description", "graph_name"
 * or "graph_description". The producer is also the first entry of its metadata. */
WEFT_API const char* weft_model_provenance(const weft_model* model, const char* key);

/* ---- Contexts ---- */

/* One caller's bindings, memory, plans and state. A failed run leaves it usable, with its state as it was. */
typedef struct weft_context weft_context;

WEFT_API weft_status weft_context_create(const weft_model* model, weft_context** context);
/* Cancels a run in flight, and waits for it. */
WEFT_API void weft_context_free(weft_context* context);

/* Binds your memory, on the host or on the model's GPU, without copying it, until the name is bound again; a
 * null tensor unbinds. The memory must stay valid for every run until then. Write new elements into it
 * between runs: there is no need to bind again. What weft_context_output gave may be bound too, and then
 * stays valid and unchanged for as long as it is. */
WEFT_API weft_status weft_context_bind_input(weft_context* context, const char* name,
                                             const weft_tensor* tensor);
/* The same for an output, whose shape must be that of the result. Binding outputs is optional. An output may
 * overlap inputs. If it shares an element with another output, or with itself, the run fails. */
WEFT_API weft_status weft_context_bind_output(weft_context* context, const char* name,
                                              const weft_tensor* tensor);

/* Unbinds an output, and has Weft keep it on this type of device, whatever its shape. At first that is
 * WEFT_DEVICE_CPU. */
WEFT_API weft_status weft_context_place_output(weft_context* context, const char* name, int32_t device_type);

/* Readies a context for real time. It rehearses runs on what is bound, writing to the bound outputs, and then
 * resets the state and the random sequences. On one CPU thread, later runs with bindings of those shapes make
 * no allocation, take no lock and make no system call. If the model rules that out, the log says why. */
WEFT_API weft_status weft_context_prepare(weft_context* context);
/* Returns when the outputs are complete. With shapes that it has seen before, it allocates nothing. */
WEFT_API weft_status weft_context_run(weft_context* context);
/* Starts a run and returns at once. Until weft_context_wait, only cancel and free may be called.
 * `cuda_stream` is null or a cudaStream_t. With one, the run comes after the work already queued on it and
 * before any queued later, and the call returns once the CPU's share of the run is done. A failure that the
 * GPU meets after that leaves the state undefined. Null is CUDA's default stream if an input or output is in
 * device memory. */
WEFT_API weft_status weft_context_run_async(weft_context* context, void* cuda_stream);
/* Waits for that run and returns its status. */
WEFT_API weft_status weft_context_wait(weft_context* context);
/* Stops the run in progress, if there is one, within about 50 ms. Safe from any thread and from a signal
 * handler. */
WEFT_API weft_status weft_context_cancel(weft_context* context);
/* Gives each later run this long, after which it stops as if cancelled. 0 removes the deadline. */
WEFT_API weft_status weft_context_set_timeout(weft_context* context, double seconds);

/* Describes an output of the last run: dense and in host memory, unless you bound or placed it. What `tensor`
 * points to is valid until the context next runs, binds or places an output, is trimmed or is freed. */
WEFT_API weft_status weft_context_output(weft_context* context, const char* name, weft_tensor* tensor);

/* DLPack 1.x, without copies. Binding takes over `tensor`, also on failure, and calls its deleter once it is
 * no longer bound. An exported output is yours: it stays valid and unchanged until you call its deleter. */
struct DLManagedTensorVersioned;
WEFT_API weft_status weft_context_bind_dlpack(weft_context* context, const char* name,
                                              struct DLManagedTensorVersioned* tensor);
WEFT_API weft_status weft_context_output_dlpack(weft_context* context, const char* name,
                                                struct DLManagedTensorVersioned** tensor);

/* State: from now on each run's `output` is the next run's `input`, and stays on its device. The first value
 * is what you bind to the input; or else zeros, a free size being that of a bound axis of the same name, or
 * of what a cache is joined with, or else 0. If such a 0 leaves the next value empty too, as that of a batch
 * would, the run fails. */
WEFT_API weft_status weft_context_link_state(weft_context* context, const char* output, const char* input);
/* Returns every linked input, and the model's own state, to its first value. */
WEFT_API weft_status weft_context_reset_state(weft_context* context);
/* Gives the state, and the places of the random sequences, as bytes that are valid until the next such call
 * or until the context is trimmed or freed. Any context of the same model, with the same links, can restore
 * them. A failed restore changes nothing. */
WEFT_API weft_status weft_context_save_state(weft_context* context, const void** data, size_t* size);
WEFT_API weft_status weft_context_restore_state(weft_context* context, const void* data, size_t size);
/* Restarts the sequences of random ops. A new context has the seed 0. */
WEFT_API weft_status weft_context_set_seed(weft_context* context, uint64_t seed);

/* A run that would take the context's host memory past `bytes` fails. 0 removes the cap. */
WEFT_API weft_status weft_context_set_memory_cap(weft_context* context, int64_t bytes);
/* The bytes that it holds, and the most that it has held. Either pointer may be null. */
WEFT_API weft_status weft_context_memory(weft_context* context, int64_t* in_use, int64_t* peak);
/* Gives back everything but state. The next run plans and allocates again. */
WEFT_API weft_status weft_context_trim(weft_context* context);

/* ---- Building graphs ---- */

/* Values are named, as in a JSON graph, and must be added before they are read. A failed call changes
 * nothing. */
typedef struct weft_graph weft_graph;

WEFT_API weft_status weft_graph_create(weft_graph** graph);
WEFT_API void weft_graph_free(weft_graph* graph);
/* A size of -1 may vary. `dim_names` is null, or has a name, "" or null for each axis. */
WEFT_API weft_status weft_graph_add_input(weft_graph* graph, const char* name, weft_dtype dtype, int32_t rank,
                                          const int64_t* shape, const char* const* dim_names);
/* Copies the elements, which are in host memory. */
WEFT_API weft_status weft_graph_add_constant(weft_graph* graph, const char* name, const weft_tensor* tensor);
/* `op` is one of `weft ops`. A null or empty input name leaves out an optional input. `attrs` is null or a
 * JSON object, such as "{\"axis\": -1}". */
WEFT_API weft_status weft_graph_add_node(weft_graph* graph, const char* op, const char* const* inputs,
                                         size_t input_count, const char* const* outputs, size_t output_count,
                                         const char* attrs);
WEFT_API weft_status weft_graph_add_output(weft_graph* graph, const char* name);
/* Writes JSON if the path ends in ".json", else a .weft file. A failure leaves the old file whole. */
WEFT_API weft_status weft_graph_save(const weft_graph* graph, const char* path);
/* Makes a model, which does not depend on the graph afterwards. */
WEFT_API weft_status weft_model_create(const weft_graph* graph, const weft_load_options* options,
                                       weft_model** model);

/* ---- Plug-ins ---- */

/* Registers the ops of a shared library written against <weft/plugin.h>, for the life of the process. It runs
 * that library's code; no model ever causes this call. Loading one twice does nothing. Thread-safe. */
WEFT_API weft_status weft_plugin_load(const char* path);

#ifdef __cplusplus
}
#endif

#endif
