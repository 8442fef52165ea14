/* A plug-in with one op, which also serves ONNX nodes of the type SoftClip in the domain "example".
 *
 *   cc -shared -fPIC $(pkg-config --cflags weft) soft_clip.c -o libsoft_clip.so -lm
 *   weft run soft_clip.json --plugin ./libsoft_clip.so
 */
#include <math.h>
#include <weft/plugin.h>

static const char* shape(const weft_call* call) {
  if (!(*call->floats(call, "limit", NULL) > 0)) return "'limit' must be positive";
  call->set_shape(call, 0, call->inputs[0].rank, call->inputs[0].shape);
  return NULL;
}

static const char* kernel(const weft_call* call) {
  const float limit = (float)*call->floats(call, "limit", NULL);
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  int64_t count = 1;
  for (int axis = 0; axis < call->inputs[0].rank; ++axis) count *= call->inputs[0].shape[axis];
  for (int64_t i = 0; i < count; ++i) y[i] = limit * tanhf(x[i] / limit);
  return NULL;
}

const char* weft_plugin_init(const weft_registry* registry) {
  const weft_op op = {
      .struct_size = sizeof op,
      .name = "example.SoftClip",
      .doc = "limit * tanh(x / limit): x for small values, and never beyond `limit`.",
      .inputs = &(weft_port){"x", WEFT_FLOAT32},
      .input_count = 1,
      .outputs = &(weft_port){"y", WEFT_FLOAT32},
      .output_count = 1,
      .attrs = "{\"limit\": 1.0}",
      .shape = shape,
      .kernel = kernel,
  };
  registry->add_op(registry, &op);
  return NULL;
}
