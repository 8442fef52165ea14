/* Removes 50 Hz hum from live sound. The filter is a graph for whole signals, which Weft turns into one for
 * blocks as it loads. main() stands in for the sound card, and calls process() as a real-time thread would.
 */
#include <math.h>
#include <stdio.h>
#include <weft/weft.h>

enum { kRate = 48000, kBlock = 128, kBlocksPerSecond = kRate / kBlock };

/* The section is scipy.signal.iirnotch(50, 2, 48000). */
static const char kGraph[] =
    "{\"inputs\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"time\"]}],"
    " \"constants\": [{\"name\": \"notch\", \"dtype\": \"float32\", \"value\":"
    "   [[0.998366425, -1.99669008, 0.998366425, 1, -1.99669008, 0.996732851]]}],"
    " \"nodes\": [{\"op\": \"sosfilt\", \"inputs\": [\"x\", \"notch\"], \"outputs\": [\"y\"]}],"
    " \"outputs\": [\"y\"]}";

/* The buffers may be others for each block. Binding copies nothing. */
static int bind(weft_context* context, const float* input, float* output) {
  const int64_t shape[] = {kBlock};
  weft_tensor tensor = {.data = (void*)input, .dtype = WEFT_FLOAT32, .rank = 1, .shape = shape};
  if (weft_context_bind_input(context, "x", &tensor)) return 1;
  tensor.data = output;
  return weft_context_bind_output(context, "y", &tensor);
}

/* The audio callback. It makes no allocation, takes no lock and makes no system call. */
static int process(weft_context* context, const float* input, float* output) {
  return bind(context, input, output) || weft_context_run(context);
}

static double sine(double hertz, int sample) { return sin(2 * acos(-1) * hertz * sample / kRate); }

/* Plays two seconds of a tone with hum, and measures what is left of the hum in the second one. */
static int play(weft_context* context, double* hum) {
  float input[kBlock] = {0};
  float output[kBlock];
  if (bind(context, input, output) || weft_context_prepare(context)) return 1;
  double in_phase = 0;
  double in_quadrature = 0;
  for (int block = 0; block < 2 * kBlocksPerSecond; ++block) {
    const int first = block * kBlock;
    for (int i = 0; i < kBlock; ++i)
      input[i] = (float)(0.5 * sine(440, first + i) + 0.5 * sine(50, first + i));
    if (process(context, input, output)) return 1;
    for (int i = 0; i < kBlock && block >= kBlocksPerSecond; ++i) {
      in_phase += output[i] * sine(50, first + i);
      in_quadrature += output[i] * sine(50, first + i + kRate / 200);
    }
  }
  *hum = 4 * hypot(in_phase, in_quadrature) / kRate;
  return 0;
}

int main(void) {
  const weft_stream_input stream = {.name = "x", .axis = 0};
  const weft_load_options options = {
      .struct_size = sizeof options, .threads = 1, .stream = &stream, .stream_count = 1, .chunk = kBlock};
  weft_model* model = NULL;
  weft_context* context = NULL;
  double hum = 1;
  if (weft_model_load_memory(kGraph, sizeof kGraph - 1, &options, &model) ||
      weft_context_create(model, &context) || play(context, &hum)) {
    fprintf(stderr, "audio_callback: %s\n", weft_last_error());
  } else {
    printf("In blocks of %d samples, the hum fell by %.0f dB.\n", kBlock, -20 * log10(hum));
  }
  weft_context_free(context);
  weft_model_free(model);
  return hum > 0.05;
}
