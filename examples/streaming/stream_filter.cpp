// Filters a signal chunk by chunk. The filter's memory is Context state, so the chunks join without a seam.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>
#include <weft/weft.hpp>

namespace {

// A four-tap FIR filter over the last three samples of the previous chunk and then the new one.
weft::Model make_filter() {
  const float taps[] = {0.1F, 0.2F, 0.3F, 0.4F};
  weft::Graph graph;
  graph.add_input("chunk", WEFT_FLOAT32, {1, 1, -1});
  graph.add_input("memory", WEFT_FLOAT32, {1, 1, 3});
  graph.add_constant("taps", taps, {1, 1, 4});
  graph.add_node("concat", {"memory", "chunk"}, {"signal"}, R"({"axis": 2})");
  graph.add_node("conv", {"signal", "taps"}, {"filtered"});
  graph.add_node("slice", {"signal"}, {"next_memory"},
                 R"({"axes": [2], "starts": [-3], "ends": [2147483647]})");
  graph.add_output("filtered");
  graph.add_output("next_memory");
  return weft::Model(graph);
}

std::vector<float> filter(weft::Context& context, const std::vector<float>& signal, int64_t chunk) {
  const auto length = static_cast<int64_t>(signal.size());
  std::vector<float> filtered(length);
  context.reset_state();
  for (int64_t start = 0; start < length; start += chunk) {
    const int64_t count = std::min(chunk, length - start);
    context.bind_input("chunk", &signal[start], {1, 1, count});
    context.bind_output("filtered", &filtered[start], {1, 1, count});
    context.run();
  }
  return filtered;
}

}  // namespace

int main() try {
  std::vector<float> signal(1000);
  for (size_t i = 0; i < signal.size(); ++i) signal[i] = std::sin(0.3F * static_cast<float>(i));

  weft::Context context(make_filter());
  context.link_state("next_memory", "memory");
  const std::vector<float> whole = filter(context, signal, 1000);
  const std::vector<float> streamed = filter(context, signal, 64);

  float largest = 0;
  for (size_t i = 0; i < signal.size(); ++i) largest = std::max(largest, std::abs(streamed[i] - whole[i]));
  std::printf("Chunks of 64 differ from the whole signal by at most %g\n", largest);
  return largest < 1e-6F ? 0 : 1;
} catch (const weft::Error& error) {
  std::fprintf(stderr, "stream_filter: %s\n", error.what());
  return 1;
}
