// The ops that read a shape, or rearrange elements without looking at them.
#include <algorithm>

#include "base/checked.h"
#include "graph/import/onnx/lowering.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

Expr shape(Lowering& n) {
  Attributes attrs;
  n.copy(attrs, "start");
  n.copy(attrs, "end");
  return n.input().apply("shapeOf", attrs);
}

Expr reshape(Lowering& n) {
  Attributes attrs{{"zeroCopies", !n.get_bool("allowzero")}};
  n.feed(attrs, "shape", 1, "shape");
  return n.input().apply("reshape", attrs);
}

Expr flatten(Lowering& n) { return n.input().apply("collapse", {{"axis", n.get_int("axis", 1)}}); }

Expr transpose(Lowering& n) {
  Attributes attrs;
  n.copy(attrs, "perm");
  return n.input().unpacked().apply("transpose", attrs).cast(n.input().dtype());
}

// An empty list is how converters from TensorFlow say "every axis of size 1".
Expr squeeze(Lowering& n) {
  Attributes attrs;
  const bool chosen = n.has_input(1) ? !n.input(1).type().ranked || product(n.input(1).shape()) != 0
                                     : !n.get_ints("axes", Ints{}).empty();
  if (chosen) n.feed(attrs, "axes", 1, "axes");
  return n.input().apply("squeeze", attrs);
}

Expr unsqueeze(Lowering& n) {
  Attributes attrs;
  n.feed(attrs, "axes", 1, "axes");
  return n.input().apply("unsqueeze", attrs);
}

// Converters write the largest integer for "to the far end", whichever way the step goes.
Expr with_open_ends(Expr ends, Expr steps) {
  if (const Tensor known = steps.known(); known.defined()) {
    if (std::ranges::none_of(to_ints(known), [](int64_t step) { return step < 0; })) return ends;
  }
  GraphBuilder& builder = ends.builder();
  if (ends.known().defined() && steps.known().defined() && ends.shape() == steps.shape()) {
    Ints values = to_ints(ends.known());
    const Ints directions = to_ints(steps.known());
    for (size_t i = 0; i < values.size(); ++i) {
      if (directions[i] < 0 && (values[i] == INT32_MAX || values[i] == INT64_MAX)) values[i] = INT64_MIN;
    }
    return {builder, builder.ints(values)};
  }
  const auto number = [&](int64_t value) { return Expr(builder, builder.ints({value})); };
  const Expr wide = ends.cast(DType::kInt64);
  const Expr open = wide.with("equal", number(INT32_MAX)).with("or", wide.with("equal", number(INT64_MAX)));
  return where(open.with("and", steps.with("less", steps.scalar(0))), number(INT64_MIN), wide);
}

Expr slice(Lowering& n) {
  Attributes attrs;
  n.feed(attrs, "starts", 1, "starts");
  n.feed(attrs, "ends", 2, "ends");
  n.feed(attrs, "axes", 3, "axes");
  if (n.feed(attrs, "steps", 4)) attrs.set("ends", with_open_ends(n.input(2), n.input(4)).fed());
  return n.input().apply("slice", attrs);
}

void split(Lowering& n) {
  Attributes attrs{{"axis", n.get_int("axis", 0)}};
  n.feed(attrs, "sizes", 1, "split");
  const int64_t parts = n.get_int("num_outputs", n.output_count());
  require(parts == n.output_count(), "num_outputs is ", parts, ", but the node has ", n.output_count(),
          " outputs");
  n.emit("split", {n.input()}, attrs);
}

int64_t block_size(const Lowering& n) {
  const int64_t block = n.get_int("blocksize");
  require(block > 0, "blocksize is ", block, "; expected a positive number");
  const ValueType& image = n.input().type();
  require(!image.ranked || image.rank() == 4, "the input is ", image, "; expected 4 axes");
  return block;
}

// Whether the depth runs over the positions in a block first, and then over the channels.
bool depth_is_block_major(const Lowering& n) {
  const std::string_view mode = n.get_string("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "mode is ", quote(mode), "; expected 'DCR' or 'CRD'");
  return mode == "DCR";
}

Expr depth_to_space(Lowering& n) {
  const int64_t size = block_size(n);
  const Expr x = n.input();
  const Expr block = n.ints({size, size});
  const Expr channels = x.size(1) / n.ints({checked_mul(size, size)});
  const bool block_major = depth_is_block_major(n);
  const Expr depth = block_major ? concat({block, channels}) : concat({channels, block});
  return x.reshape(concat({x.size(0), depth, x.sizes(2, 4)}).fed())
      .transpose(block_major ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3})
      .reshape(concat({x.size(0), channels, x.sizes(2, 4) * block}).fed());
}

Expr space_to_depth(Lowering& n) {
  const Expr block = n.ints({block_size(n)});
  const Expr x = n.input();
  const Expr height = x.size(2) / block;
  const Expr width = x.size(3) / block;
  return x.reshape(concat({x.sizes(0, 2), height, block, width, block}).fed())
      .transpose(depth_is_block_major(n) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4})
      .reshape(concat({x.size(0), x.size(1) * block * block, height, width}).fed());
}

// A negative pad crops. Division truncates, so the odd element is added or removed at the end.
Expr center_crop_pad(Lowering& n) {
  const Expr x = n.input();
  Attributes attrs;
  n.copy(attrs, "axes");
  const Expr sizes = n.has("axes") ? x.sizes().with("gather", n.ints(n.get_ints("axes"))) : x.sizes();
  const Expr growth = n.input(1).cast(DType::kInt64) - sizes;
  const Expr before = growth / 2.0;
  return x.apply("pad", attrs.set("pads", concat({before, growth - before}).fed()));
}

}  // namespace

void register_shapes(LoweringTable& table) {
  table.add("Shape", shape);
  table.rename("Size", "sizeOf");
  table.add("Reshape", reshape);
  table.add("Flatten", flatten);
  table.add("Transpose", transpose);
  table.add("Squeeze", squeeze);
  table.add("Unsqueeze", unsqueeze);
  table.add("Expand", [](Lowering& n) { return n.input().broadcast_to(n.input(1).fed()); });
  table.add("Slice", slice);
  table.add("DynamicSlice", slice);  // Slice with inputs, before opset 10.
  table.add("Split", split);
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
  table.add("CenterCropPad", center_crop_pad);
}

}  // namespace weft::onnx
