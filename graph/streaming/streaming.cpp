#include "graph/streaming/streaming.h"

#include <algorithm>
#include <numeric>

#include "graph/rebuild.h"
#include "graph/streaming/rules.h"
#include "graph/streaming/timing.h"

namespace weft {
namespace streaming {
namespace {

/// The inputs of the whole-signal graph.
struct Signals {
  Signals(const Graph& whole, const StreamOptions& options);

  /// Of all inputs, for signals of this length.
  std::vector<Shape> shapes_for(int64_t steps) const {
    std::vector<Shape> all = shapes;
    for (size_t i = 0; i < all.size(); ++i) {
      if (axes[i] != kNoAxis) all[i][axes[i]] = steps;
    }
    return all;
  }

  std::vector<int> axes;  ///< Of time, or kNoAxis.
  std::vector<Shape> shapes;
  int64_t length = 0;  ///< For the probe.
  bool has_free_length = true;
};

/// Free sizes are those of the example, else those that the file advises, else 1.
Shape settled_shape(const GraphInput& input, const ValueType& type, const Tensor& example) {
  if (example.defined() || input.default_value.defined())
    return (example.defined() ? example : input.default_value).shape();
  require(type.ranked || input.advised_shape || !type.plain(), "input ", quote(input.name),
          " has no declared shape; expected one, or an example of the input");
  Shape shape = input.advised_shape.value_or(Shape());
  if (type.ranked && shape.size() != type.rank()) shape = Shape::filled(type.rank(), 1);
  for (int axis = 0; axis < shape.size(); ++axis)
    shape[axis] =
        type.ranked && type.dims[axis].known() ? type.dims[axis].value() : std::max<int64_t>(shape[axis], 1);
  return shape;
}

Signals::Signals(const Graph& whole, const StreamOptions& options) : axes(whole.inputs.size(), kNoAxis) {
  std::vector<std::string_view> names;
  for (const GraphInput& input : whole.inputs) {
    const Tensor example = names.size() < options.examples.size() ? options.examples[names.size()] : Tensor();
    shapes.push_back(settled_shape(input, whole.values[input.value].type, example));
    names.push_back(input.name);
  }
  for (const StreamOptions::Input& streamed : options.inputs) {
    const size_t index = std::ranges::find(names, streamed.name) - names.begin();
    require(index < names.size(), "the model has no input ", quote(streamed.name), " to stream",
            suggestion(streamed.name, names), "; it has ", quote_all(names));
    require(axes[index] == kNoAxis, "input ", quote(streamed.name),
            " is streamed twice; expected one axis of time");
    const int axis = axes[index] =
        with_context([&] { return str("input ", quote(streamed.name)); },
                     [&] { return normalize_axis(streamed.axis, shapes[index].size()); });
    const ValueType& type = whole.values[whole.inputs[index].value].type;
    const std::optional<Shape>& advised = whole.inputs[index].advised_shape;
    const bool is_fixed = (type.ranked && type.dims[axis].known()) ||
                          (advised && axis < advised->size() && (*advised)[axis] > 0);
    has_free_length = has_free_length && !is_fixed;
    if (is_fixed || shapes[index][axis] > 1) length = shapes[index][axis];
  }
  // Longer than the usual receptive field, and a multiple of the usual strides.
  constexpr int64_t kLong = int64_t{1024} * 9 * 25;
  if (length > 0) return;
  require(has_free_length, "the model's signal is empty; expected at least one step");
  length = std::lcm(kLong, options.chunk);
  if (length > StreamOptions::kLongestChunk) length = round_up(kLong, options.chunk);
}

/// Builds the graph for one size of chunk.
class Converter {
 public:
  Converter(const Graph& whole, const Signals& signals, const Probe& probe, const Probe& longer,
            int64_t chunk)
      : signals_(signals),
        chunk_(chunk),
        builder_(graph_, chunk),
        c_{whole, probe, longer, builder_, std::vector<Translation>(whole.values.size())} {}

  Graph convert() {
    graph_.metadata = c_.whole.metadata;
    graph_.stays_mapped = c_.whole.stays_mapped;
    add_inputs();
    for (size_t id = 0; id < c_.values.size(); ++id) {
      const Value& value = c_.whole.values[id];
      if (value.constant.defined()) c_.values[id].fixed = builder_.constant(value.constant, value.name);
    }
    for (NodeId id = 0; id < std::ssize(c_.whole.nodes); ++id) add_node(id);
    for (const GraphOutput& output : c_.whole.outputs)
      with_context([&] { return str("output ", quote(output.name), " cannot stream"); },
                   [&] { add_output(output); });
    note(kLeastChunkKey, "", builder_.least_chunk());
    builder_.finish_state();
    return rebuild(std::move(graph_));
  }

 private:
  void note(std::string_view key, std::string_view name, int64_t number) {
    graph_.metadata.emplace_back(str(key, name), str(number));
  }

  void add_inputs() {
    const std::vector<Shape> shapes = signals_.shapes_for(chunk_);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const GraphInput& input = c_.whole.inputs[i];
      const int axis = signals_.axes[i];
      ValueType type = c_.whole.values[input.value].type;
      if (type.plain()) type = ValueType(type.dtype, to_dims(shapes[i]));
      const ValueId value = builder_.input(
          {.name = input.name, .default_value = axis == kNoAxis ? input.default_value : Tensor()}, type);
      if (axis == kNoAxis) {
        c_.values[input.value].fixed = value;
      } else {
        c_.values[input.value].stream = Stream{value, axis, chunk_};
        note(kInputAxisKey, input.name, axis);
      }
    }
  }

  void add_node(NodeId id) {
    const Node& node = c_.whole.nodes[id];
    builder_.set_origin(node.name, node.device);
    bool reads_stream = false;
    for_each_operand(node, [&](ValueId value) { reads_stream = reads_stream || c_.values[value].stream; });
    if (!reads_stream || node.op->reads_only_shape) return add_timeless_node(id);
    with_context([&] { return str(describe(node), " cannot stream"); },
                 [&] {
                   try {
                     if (!node.subgraphs.empty()) refuse("Weft does not follow time into subgraphs");
                     add_streams(node, stream_node(StreamedNode(c_, id)));
                   } catch (const NotYetKnown&) {
                     refuse("its shapes or attributes depend on the data");
                   }
                 });
  }

  void add_streams(const Node& node, Streams streams) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Translation& output = c_.values[node.outputs[i]];
      output.obstacle = str("the output ", quote(node.op->output_port(i).name), " of ", describe(node),
                            " needs the whole signal");
      if (i >= streams.size()) continue;
      Stream& y = streams[i];
      const int64_t length = c_.probe.shape(node.outputs[i])[y.axis];
      if (signals_.has_free_length && c_.longer.shape(node.outputs[i])[y.axis] <= length)
        refuse("its result has the length ", length, ", however long the signal is");
      // A step must not come out while the signal could still end too soon to have it.
      const int64_t missing = checked_mul(signals_.length / chunk_, y.steps) - length;
      if (y.delay < missing) y = builder_.delayed_to(y, std::max<int64_t>(missing, 0));
      if (builder_.producer(y.value) != nullptr && y.delay >= 0)
        builder_.set_name(y.value, c_.whole.values[node.outputs[i]].name);
      output.stream = std::move(y);
    }
  }

  /// Shape arithmetic becomes constants. The rest is copied, unless it depends on the length.
  void add_timeless_node(NodeId id) {
    const Node& node = c_.whole.nodes[id];
    std::string obstacle;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || c_.values[input].fixed != kNoValue || !obstacle.empty()) continue;
      obstacle = c_.values[input].stream ? str(describe(node), " measures the length of the signal")
                                         : c_.values[input].obstacle;
    }
    Node copy = node;
    copy.attrs = c_.probe.attrs(id);
    if (obstacle.empty() && copy.attrs != c_.longer.attrs(id))
      obstacle = str(describe(node), " depends on the length of the signal");
    if (node.op->name == "broadcastTo") c_.values[node.output()].repeated = c_.values[node.inputs[0]].fixed;
    if (obstacle.empty()) {
      for (ValueId& input : copy.inputs) input = input != kNoValue ? c_.values[input].fixed : kNoValue;
      for (NamedAttribute& attribute : copy.attrs) {
        if (attribute.value.fed()) attribute.value = Fed{c_.fixed(node.attrs.at(attribute.name).fed_value())};
      }
      const Node& added = builder_.add_node(std::move(copy), static_cast<int>(node.outputs.size()));
      for (size_t i = 0; i < node.outputs.size(); ++i) c_.values[node.outputs[i]].fixed = added.outputs[i];
      return;
    }
    for (const ValueId output : node.outputs) {
      const Tensor* known = c_.probe.constant(output);
      if (same_constant(known, c_.longer.constant(output)))
        c_.values[output].fixed = builder_.constant(*known);
      c_.values[output].obstacle = obstacle;
    }
  }

  void add_output(const GraphOutput& output) {
    const std::optional<Stream>& stream = c_.values[output.value].stream;
    if (!stream) return builder_.output(output.name, c_.fixed(output.value));
    const Stream y = builder_.aligned(*stream, 1);
    builder_.output(output.name, y.value);
    note(kOutputAxisKey, output.name, y.axis);
    note(kDelayKey, output.name, y.delay);
  }

  const Signals& signals_;
  int64_t chunk_;
  Graph graph_;
  ChunkBuilder builder_;
  Conversion c_;
};

[[noreturn]] void fail_for_chunk(int64_t chunk, int64_t least) {
  const int64_t below = std::max(chunk - chunk % least, least);
  fail("a chunk of ", chunk, " does not fit the model's strides; expected a multiple of ", least,
       ", such as ", below, " or ", below + least);
}

Graph convert(const Graph& whole, const StreamOptions& options) {
  const Signals signals(whole, options);
  const auto probe_for = [&](int64_t length) {
    return with_context([&] { return str("for a signal of ", length, " steps"); },
                        [&] { return std::make_unique<Probe>(whole, signals.shapes_for(length)); });
  };
  const std::unique_ptr<Probe> probe = probe_for(signals.length);
  const std::unique_ptr<Probe> longer =
      signals.has_free_length
          ? probe_for(checked_add(signals.length, round_up(signals.length, options.chunk)))
          : nullptr;
  // A chunk that does not fit is tried longer, to learn what would.
  for (int64_t chunk = options.chunk; chunk / options.chunk <= StreamOptions::kLongestChunk;) {
    try {
      Graph graph = Converter(whole, signals, *probe, longer ? *longer : *probe, chunk).convert();
      if (chunk != options.chunk) fail_for_chunk(options.chunk, least_chunk(graph));
      return graph;
    } catch (const ChunkMisfit& misfit) {
      chunk = misfit.chunk;
    }
  }
  refuse("the model's strides need a chunk of over ", StreamOptions::kLongestChunk, " steps");
}

}  // namespace
}  // namespace streaming

Graph make_streaming(const Graph& whole, const StreamOptions& options) {
  require(!options.inputs.empty(),
          "a chunk is given, but no input to stream; expected a name and an axis of time");
  require(options.chunk >= 1 && options.chunk <= StreamOptions::kLongestChunk, "the chunk is ", options.chunk,
          "; expected 1 to ", StreamOptions::kLongestChunk, " steps");
  const auto is_timing = [](const auto& entry) { return entry.first == kLeastChunkKey; };
  require(whole.state_count == 0 && std::ranges::none_of(whole.metadata, is_timing),
          "the model already streams, or has state; expected one for whole signals");
  return streaming::convert(rebuild(whole), options);
}

}  // namespace weft
