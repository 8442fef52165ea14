/* Usage: c_api_latency MODEL RUNS. Prints the seconds that one call takes: bind "x" (1 x 32), run, and read
 * "y". */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <weft/weft.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static weft_status call(weft_context* context, long runs) {
  float x[32];
  for (int i = 0; i < 32; ++i) x[i] = (float)i / 32;
  const int64_t shape[] = {1, 32};
  const weft_tensor input = {.data = x, .dtype = WEFT_FLOAT32, .rank = 2, .shape = shape};
  weft_tensor output;
  weft_status status = WEFT_OK;
  for (long run = 0; run < runs && status == WEFT_OK; ++run) {
    status = weft_context_bind_input(context, "x", &input);
    if (status == WEFT_OK) status = weft_context_run(context);
    if (status == WEFT_OK) status = weft_context_output(context, "y", &output);
  }
  return status;
}

int main(int argc, char** argv) {
  const long runs = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  if (runs <= 0) return fprintf(stderr, "Usage: c_api_latency MODEL RUNS\n"), 2;
  const weft_load_options options = {.struct_size = sizeof options, .threads = 1};
  weft_model* model = NULL;
  weft_context* context = NULL;
  int failed = weft_model_load(argv[1], &options, &model) || weft_context_create(model, &context) ||
               call(context, 1000);
  const double start = now();
  failed = failed || call(context, runs);
  if (failed) {
    fprintf(stderr, "c_api_latency: %s\n", weft_last_error());
  } else {
    printf("%.9g\n", (now() - start) / (double)runs);
  }
  weft_context_free(context);
  weft_model_free(model);
  return failed;
}
