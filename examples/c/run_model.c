/* Usage: run_model MODEL. Runs any model on zeros, taking each free size as 1, and prints its outputs. */
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

static void check(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "run_model: %s\n", weft_last_error());
  _Exit(1);
}

static void* bind_zeros(weft_context* context, const weft_value_info* input) {
  if (input->optional) return NULL;
  int64_t shape[WEFT_MAX_RANK];
  weft_tensor tensor = {.dtype = input->dtype, .rank = input->rank < 0 ? 0 : input->rank, .shape = shape};
  size_t count = 1;
  for (int axis = 0; axis < tensor.rank; ++axis)
    count *= shape[axis] = input->shape[axis] < 0 ? 1 : input->shape[axis];
  tensor.data = calloc(count, (weft_dtype_bits(input->dtype) + 7) / 8);
  check(weft_context_bind_input(context, input->name, &tensor));
  return tensor.data;
}

static void print_output(weft_context* context, const char* name) {
  weft_tensor tensor;
  check(weft_context_output(context, name, &tensor));
  int64_t count = 1;
  printf("%s: %s [", name, weft_dtype_name(tensor.dtype));
  for (int axis = 0; axis < tensor.rank; ++axis) {
    printf(axis > 0 ? ", %lld" : "%lld", (long long)tensor.shape[axis]);
    count *= tensor.shape[axis];
  }
  printf("]");
  for (int64_t i = 0; i < count && i < 8; ++i) {
    if (tensor.dtype == WEFT_FLOAT32) printf(" %g", ((const float*)tensor.data)[i]);
    if (tensor.dtype == WEFT_INT64) printf(" %lld", (long long)((const int64_t*)tensor.data)[i]);
  }
  printf(count > 8 ? " ...\n" : "\n");
}

int main(int argc, char** argv) {
  if (argc != 2) return fprintf(stderr, "Usage: run_model MODEL\n"), 2;
  weft_model* model = NULL;
  weft_context* context = NULL;
  check(weft_model_load(argv[1], NULL, &model));
  check(weft_context_create(model, &context));

  const size_t input_count = weft_model_input_count(model);
  void** zeros = (void**)calloc(input_count + 1, sizeof(void*));
  for (size_t i = 0; i < input_count; ++i) zeros[i] = bind_zeros(context, weft_model_input(model, i));
  check(weft_context_run(context));
  for (size_t i = 0; i < weft_model_output_count(model); ++i)
    print_output(context, weft_model_output(model, i)->name);

  weft_context_free(context);
  weft_model_free(model);
  for (size_t i = 0; i < input_count; ++i) free(zeros[i]);
  free((void*)zeros);
  return 0;
}
