// One walk over a whole-signal graph, and what the rule for each kind of node sees of it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "graph/streaming/chunk_builder.h"
#include "graph/streaming/probe.h"

namespace weft::streaming {

/// What a value of the whole-signal graph has become.
struct Translation {
  std::optional<Stream> stream;
  /// Its counterpart, if it is the same for any signal of any length.
  ValueId fixed = kNoValue;
  /// If it only repeats such a value along time: that one.
  ValueId repeated = kNoValue;
  /// If it is none of those: why, naming the node.
  std::string obstacle;
};

struct Conversion {
  const Graph& whole;
  const Probe& probe;
  const Probe& longer;  ///< The same one, if the graph has a fixed length.
  ChunkBuilder& builder;
  std::vector<Translation> values;

  /// Fails with its obstacle, if it has one.
  ValueId fixed(ValueId value) const;
};

/// Says why a node cannot stream.
template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  fail(ErrorCode::kUnsupported, pieces...);
}

/// A node that reads a stream. Shapes and attributes are those of the probe.
class StreamedNode {
 public:
  StreamedNode(const Conversion& conversion, NodeId id)
      : c_(conversion), id_(id), node_(conversion.whole.nodes[id]) {}

  ChunkBuilder& builder() const { return c_.builder; }
  const OpDef& op() const { return *node_.op; }
  const Attributes& attrs() const { return c_.probe.attrs(id_); }
  const Attributes& longer_attrs() const { return c_.longer.attrs(id_); }
  AxisFlow follow_axis(int input, int axis) const { return c_.probe.follow_axis(id_, input, axis); }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_input(int input) const { return node_.input(input) != kNoValue; }
  bool is_stream(int input) const { return has_input(input) && translation(input).stream; }
  Shape shape(int input = 0) const { return c_.probe.shape(node_.inputs[input]); }
  Shape output_shape(int output = 0) const { return c_.probe.shape(node_.outputs[output]); }
  Shape longer_output_shape() const { return c_.longer.shape(node_.output()); }

  /// It may have a head.
  const Stream& padded_stream(int input = 0) const;
  /// It has none.
  Stream stream(int input = 0) const { return builder().aligned(padded_stream(input), 1); }
  /// kNoValue if it is absent.
  ValueId fixed(int input) const;
  /// Null unless it is known.
  const Tensor* known(int input) const { return c_.probe.constant(node_.inputs[input]); }
  /// Refuses unless it is known, and the same for any length.
  const Tensor& constant(int input) const;
  /// One chunk of an input that is no stream, but spans time along this axis.
  ValueId steady(int input, int axis, int64_t steps) const;

  /// `first`, and the node's other inputs, which must be fixed.
  std::vector<ValueId> inputs_with(ValueId first) const;
  /// The node's op on those.
  ValueId apply(ValueId first, const Attributes& attrs) const {
    return builder().add(op().name, inputs_with(first), attrs);
  }

 private:
  const Translation& translation(int input) const { return c_.values[node_.inputs[input]]; }
  std::string describe_input(int input) const {
    return str("its input ", quote(op().input_port(input).name));
  }

  const Conversion& c_;
  NodeId id_;
  const Node& node_;
};

/// Whether the two have the same shape and bits.
bool same_constant(const Tensor* a, const Tensor* b);

}  // namespace weft::streaming
