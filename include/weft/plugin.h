/* Ops in a shared library, in C99. A plug-in links nothing of Weft's: all that it needs is handed to it.
 * docs/plugins.md is the guide. */
#ifndef WEFT_PLUGIN_H
#define WEFT_PLUGIN_H

#include "weft.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One use of an op, valid during the callback. Weft makes it, and may add fields at the end. */
typedef struct weft_call {
  size_t struct_size;
  void* user_data; /* The op's. */
  /* Dense, in host memory, in the order declared. A shape function sees no data and no outputs. */
  const weft_tensor* inputs;
  const weft_tensor* outputs;

  /* Each declared attribute, by the type of its default. Ints include bools, and one number is a list of one.
   * They return null for any other name or type. `count` may be null. */
  const int64_t* (*ints)(const struct weft_call* call, const char* name, size_t* count);
  const double* (*floats)(const struct weft_call* call, const char* name, size_t* count);
  const char* (*string)(const struct weft_call* call, const char* name);

  /* Shape functions only: call it for each output. */
  void (*set_shape)(const struct weft_call* call, size_t output, int32_t rank, const int64_t* shape);
  /* Kernels only: working memory, aligned to 64 bytes and valid until the kernel returns; null if there is
   * none. */
  void* (*scratch)(const struct weft_call* call, size_t bytes);
} weft_call;

/* Returns null, or a message that outlives the call, such as a literal; Weft adds the node's name and input
 * shapes. Callbacks may run on several threads at once, for different contexts. */
typedef const char* (*weft_op_callback)(const weft_call* call);

typedef struct weft_port {
  const char* name;
  weft_dtype dtype; /* Or 0, for the dtype that all such ports share: one of weft_op::dtypes. */
} weft_port;

enum { WEFT_OP_STATEFUL = 1 /* Equal inputs may give different outputs: never fold or merge such nodes. */ };

/* Zero every field that you do not set. Weft copies it all. */
typedef struct weft_op {
  size_t struct_size;
  /* "domain.OpType" also serves the ONNX nodes of that custom domain and type. */
  const char* name;
  const char* doc;
  const weft_port* inputs;
  size_t input_count;
  const weft_port* outputs;
  size_t output_count;
  uint64_t dtypes;   /* The sum of 1 << dtype. */
  const char* attrs; /* A JSON object of defaults, which also give the types: "{\"gain\": 1.0}". */
  uint32_t flags;
  /* Checks the inputs' shapes and sets the outputs'. Where sizes vary, it is also called once with stand-ins
   * for them, to learn the outputs' ranks. */
  weft_op_callback shape;
  weft_op_callback kernel;
  void* user_data;
} weft_op;

typedef struct weft_registry {
  size_t struct_size;
  /* A failure here fails the load, with its reason. */
  void (*add_op)(const struct weft_registry* registry, const weft_op* op);
} weft_registry;

/* The one function that a plug-in defines. It returns null, or a message. */
WEFT_API const char* weft_plugin_init(const weft_registry* registry);

#ifdef __cplusplus
}
#endif

#endif
