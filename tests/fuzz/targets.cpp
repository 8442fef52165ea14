#include "tests/fuzz/targets.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "graph/format/json_graph.h"
#include "graph/format/weft_file.h"
#include "graph/import/onnx/onnx.h"
#include "graph/import/samediff/samediff.h"
#include "graph/io/npy.h"
#include "graph/load.h"
#include "graph/passes/weights/compress_weights.h"
#include "ops/core/tensor/type_lists.h"
#include "tests/fuzz/stateful_models.h"
#include "tests/support/tensors.h"
#include "tests/support/weft_files.h"
#include "tools/arrays/npz.h"

namespace weft::testing {
namespace {

constexpr int64_t kMemoryCap = 8 << 20;
constexpr double kDeadlineSeconds = 0.25;
constexpr int64_t kLargestRandomInput = 1 << 16;
constexpr Limits kLimits = {.nodes = 5000, .folded_bytes = kMemoryCap, .decompressed_bytes = kMemoryCap};

Bytes borrowed(std::string_view input) { return {input.data(), std::ssize(input)}; }

// With the checksums and the packing key made right, a mutation reaches the checks behind them.
Bytes forged(std::string_view input) {
  if (input.size() < sizeof(FileHeader) || !is_weft(borrowed(input))) return borrowed(input);
  const std::string file(input);
  FileHeader header = header_of(file);
  header.packing_key = packing_key();
  return Bytes::copy_of(resealed(file, header));
}

std::unique_ptr<Context> brief_context(const Graph& graph, const std::vector<Tensor>& inputs, bool optimize) {
  auto context = std::make_unique<Context>(
      Model::create(graph, {.threads = 1, .optimize = optimize, .limits = kLimits}));
  context->allocator().set_cap(kMemoryCap);
  context->interrupt().set_timeout(kDeadlineSeconds);
  for (size_t index = 0; index < inputs.size(); ++index) context->set_input(index, inputs[index]);
  return context;
}

// A reader is given one of its own graph's values to fetch too, which takes other paths through it.
template <class Read>
void read_whole_and_part(const Read& read) {
  const Graph graph = read(ReadOptions{.limits = kLimits, .use_packed = true});
  if (graph.values.empty()) return;
  const std::string& name = graph.values[graph.values.size() / 2].name;
  refusal_of([&] { read(ReadOptions{.fetch = {name}, .limits = kLimits}); });
}

void consume_weft(std::string_view input) {
  const Bytes file = forged(input);
  refusal_of([&] { verify_weft(file); });
  read_whole_and_part([&](const ReadOptions& options) { return read_weft(file, options); });
}

void consume_json(std::string_view input) {
  read_whole_and_part(
      [&](const ReadOptions& options) { return read_json_graph(borrowed(input), "", options); });
}

void consume_onnx(std::string_view input) {
  read_whole_and_part([&](const ReadOptions& options) { return read_onnx(borrowed(input), "", options); });
}

void consume_samediff(std::string_view input) {
  read_whole_and_part([&](const ReadOptions& options) { return read_samediff(borrowed(input), options); });
}

void consume_arrays(std::string_view input) {
  const Bytes file = borrowed(input);
  if (is_npz(file)) {
    for (const NamedTensor& array : read_npz(file, kLimits)) encode_npy(array.tensor);
  } else if (is_npy(file)) {
    encode_npy(read_npy(file, input.size() % 2 == 0 ? DType::kInt4 : DType::kUndefined));
  } else {
    refusal_of([&] { read_onnx_value(file, ValueType::sequence(DType::kFloat32)); });
    encode_npy(read_onnx_value(file));
  }
}

void consume_and_run(std::string_view input) {
  const Graph graph = load_graph(forged(input), "", {.limits = kLimits, .use_packed = true});
  Random random(input.size());
  const std::vector<Tensor> inputs = inputs_for(graph, random);
  refusal_of([&] { run_briefly(graph, inputs, /*optimize=*/false); });
  if (!graph.prepared) run_briefly(graph, inputs, /*optimize=*/true);
}

void consume_and_compress(std::string_view input) {
  constexpr std::array kFormats = {DType::kFloat16, DType::kInt8, DType::kInt4};
  Graph graph = load_graph(forged(input), "", {.limits = kLimits});
  Workers one_thread;
  compress_weights(graph, kFormats[input.size() % kFormats.size()], one_thread);
  Random random(input.size());
  run_briefly(graph, inputs_for(graph, random), /*optimize=*/true);
}

void consume_and_stream(std::string_view input) {
  const Graph graph = streamed(load_graph(forged(input), "", {.limits = kLimits}), input.size());
  Random random(input.size());
  const std::vector<Tensor> inputs = inputs_for(graph, random);
  refusal_of([&] { run_briefly(graph, inputs, /*optimize=*/false); });
  run_briefly(graph, inputs, /*optimize=*/true);
}

// Each model is offered the state, with its checksum made right. It is refused only if all refuse it.
void consume_state(std::string_view input) {
  std::string state(input);
  if (state.size() >= sizeof(uint64_t)) {
    const size_t body = state.size() - sizeof(uint64_t);
    const uint64_t checksum = checksum_of(input.substr(0, body));
    std::memcpy(state.data() + body, &checksum, sizeof checksum);
  }
  bool accepted = false;
  for (const StatefulModel& model : stateful_models()) {
    accepted |= refusal_of([&] {
                  const Graph graph = model.graph();
                  Random random(1);
                  const auto context = brief_context(graph, inputs_for(graph, random), /*optimize=*/true);
                  context->restore_state(state);
                  context->run();
                  context->run();
                  context->save_state();
                }).empty();
  }
  require(accepted, "no model goes on from this state");
}

// Damage to an entry must not change a result. One that is forged may, like any packed file.
void consume_cache_entry(std::string_view input) {
  const auto is_named = [&](const StatefulModel& model) { return input.find(model.output) != input.npos; };
  const auto model = std::ranges::find_if(stateful_models(), is_named);
  require(model != stateful_models().end(), "it is no model's entry");
  const auto result_of = [](const Graph& graph) {
    Random random(1);
    const auto context = brief_context(graph, inputs_for(graph, random), /*optimize=*/true);
    context->run();
    return context->output(0);
  };
  const CacheOfOne cache(*model);
  const Tensor expected = result_of(cache.load());
  cache.replace_entry(input);
  if (!identical(result_of(cache.load()), expected)) throw std::logic_error("a damaged entry was used");
  cache.replace_entry(forged(input).text());
  Random random(1);
  refusal_of([&] { run_briefly(cache.load(), inputs_for(model->graph(), random), /*optimize=*/true); });
}

constexpr auto kTargets = std::to_array<FuzzTarget>({{"weft", consume_weft},
                                                     {"json", consume_json},
                                                     {"onnx", consume_onnx},
                                                     {"samediff", consume_samediff},
                                                     {"arrays", consume_arrays},
                                                     {"run", consume_and_run},
                                                     {"domains", consume_and_run},
                                                     {"compress", consume_and_compress},
                                                     {"stream", consume_and_stream},
                                                     {"state", consume_state},
                                                     {"cache", consume_cache_entry}});

// Half of the integer tensors are fit to be indices into anything.
Tensor random_value(const ValueType& type, Random& random) {
  Shape shape;
  for (const Dim dim : type.dims) shape.push_back(dim.known() ? dim.value() : 2);
  const bool drawn = kAllTypes.contains(type.dtype) && element_count(shape) <= kLargestRandomInput;
  const double most = kIntegerTypes.contains(type.dtype) && random.integer(0, 1) == 0 ? 9 : 1;
  const double least = kIntegerTypes.contains(type.dtype) ? 1 - most : -1;
  const Tensor tensor =
      drawn ? random.tensor(type.dtype, shape, least, most) : Tensor::zeros(type.dtype, shape);
  return type.kind == ValueKind::kSequence ? Tensor::sequence(type.dtype, {tensor, tensor}) : tensor;
}

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return kTargets; }

const FuzzTarget& fuzz_target(std::string_view name) {
  for (const FuzzTarget& target : kTargets) {
    if (target.name == name) return target;
  }
  fail("there is no fuzz target ", quote(name), "; tools/fuzz lists them");
}

std::string refusal_of(FunctionRef<void()> work) {
  const auto allocator = std::make_shared<Allocator>();
  allocator->set_cap(kMemoryCap);
  std::string refusal;
  try {
    const Allocator::Scope scope(*allocator);
    work();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw std::logic_error(error.what());
    refusal = error.what();
  }
  if (allocator->bytes_in_use() != 0) throw std::logic_error("tensor memory has leaked");
  return refusal;
}

std::vector<Tensor> inputs_for(const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  for (const GraphInput& input : graph.caller_inputs()) {
    ValueType type = graph.values[input.value].type;
    for (const int64_t size : type.ranked ? Shape() : input.advised_shape.value_or(Shape())) {
      type.dims.push_back(size >= 0 ? Dim(size) : Dim::unknown());
    }
    inputs.push_back(input.default_value.defined() ? input.default_value : random_value(type, random));
  }
  return inputs;
}

void run_briefly(const Graph& graph, const std::vector<Tensor>& inputs, bool optimize) {
  const auto context = brief_context(graph, inputs, optimize);
  context->run();
  context->run();
}

}  // namespace weft::testing
