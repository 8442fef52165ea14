/* Usage: chunk_latency MODEL SAMPLES RUNS whole|chunk. The model takes "x" of 1 x 1 x SAMPLES, as a whole
 * signal or as one chunk, and gives "y". Writes the seconds of each call (bind, run, read) as binary doubles.
 */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/weft.h>

/* Successive calls take samples from this many places. */
enum { kPlaces = 4096 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int time_calls(weft_context* context, float* noise, long samples, double* seconds, long runs) {
  const int64_t shape[] = {1, 1, samples};
  weft_tensor input = {.data = noise, .dtype = WEFT_FLOAT32, .rank = 3, .shape = shape};
  weft_tensor output;
  int failed = weft_context_bind_input(context, "x", &input) || weft_context_prepare(context);
  for (long run = 0; run < runs && !failed; ++run) {
    input.data = noise + run * samples % kPlaces;
    const double start = now();
    failed = weft_context_bind_input(context, "x", &input) || weft_context_run(context) ||
             weft_context_output(context, "y", &output);
    seconds[run] = now() - start;
  }
  return failed;
}

int main(int argc, char** argv) {
  const long samples = argc == 5 ? strtol(argv[2], NULL, 10) : 0;
  const long runs = argc == 5 ? strtol(argv[3], NULL, 10) : 0;
  if (samples <= 0 || runs <= 0)
    return fprintf(stderr, "Usage: chunk_latency MODEL SAMPLES RUNS whole|chunk\n"), 2;
  const weft_stream_input stream = {"x", 2};
  weft_load_options options = {.struct_size = sizeof options, .threads = 1};
  if (strcmp(argv[4], "chunk") == 0) {
    options.stream = &stream;
    options.stream_count = 1;
    options.chunk = samples;
  }
  float* noise = calloc(samples + kPlaces, sizeof *noise);
  double* seconds = calloc(runs, sizeof *seconds);
  for (long i = 0; noise != NULL && i < samples + kPlaces; ++i)
    noise[i] = (float)(i * i % 1009) / 1009 - 0.5F;
  weft_model* model = NULL;
  weft_context* context = NULL;
  int failed = seconds == NULL || weft_model_load(argv[1], &options, &model) ||
               weft_context_create(model, &context) || time_calls(context, noise, samples, seconds, runs);
  if (failed) {
    fprintf(stderr, "chunk_latency: %s\n", weft_last_error());
  } else {
    failed = fwrite(seconds, sizeof *seconds, runs, stdout) != (size_t)runs;
  }
  weft_context_free(context);
  weft_model_free(model);
  free(seconds);
  free(noise);
  return failed;
}
