#include "graph/import/onnx/lowering.h"

namespace weft::onnx {
namespace {

Expr gather(Lowering& n) {
  return n.add(n.native_op(), {n.input(0), n.input(1)}, {{"axis", n.get_int("axis", 0)}});
}

Expr gather_nd(Lowering& n) {
  return n.add("gatherNd", n.inputs(), {{"batchDims", n.get_int("batch_dims", 0)}});
}

Expr scatter(Lowering& n) {
  Attributes attrs;
  n.copy(attrs, "axis");
  n.copy(attrs, "reduction");
  return n.add(n.native_op(), n.inputs(), attrs);
}

// Each slice of the update after `axis` goes to the tuple of its own indices, moved along that axis.
Expr tensor_scatter(Lowering& n) {
  const Expr cache = n.input(0);
  const Expr update = n.input(1);
  const int axis = normalize_axis(n.get_int("axis", -2), cache.rank());
  require(axis > 0, "'axis' names the batch axis; expected a later one");
  const std::string_view mode = n.get_string("mode", "linear");
  require(mode == "linear" || mode == "circular", "'mode' is ", quote(mode),
          "; expected 'linear' or 'circular'");
  const auto along = [&](Expr vector, int position) {
    Ints shape(axis + 2, 1);
    shape[position] = -1;
    return vector.reshape(shape);
  };
  const Expr tuples = concat({update.sizes(0, axis + 1), n.ints({1})});
  std::vector<Expr> parts;
  for (int position = 0; position <= axis; ++position) {
    Expr index = along(n.add("range", {}, {{"stop", update.size(position).fed()}}), position);
    if (position == axis && n.has_input(2)) index = index + along(n.input(2), 0);
    if (position == axis && mode == "circular") index = index.with("mod", cache.size(axis));
    parts.push_back(index.broadcast_to(tuples.fed()));
  }
  return n.add("scatterNd", {cache.unpacked(), concat(parts, -1), update.unpacked()}).cast(cache.dtype());
}

Expr pad(Lowering& n) {
  Attributes attrs;
  n.feed(attrs, "pads", 1, n.has("paddings") ? "paddings" : "pads");
  n.feed(attrs, "axes", 3);
  n.copy(attrs, "mode");
  Expr value = n.optional_input(2);
  if (n.has("value")) value = n.scalar(DType::kFloat32, n.get_float("value")).cast(n.input().dtype());
  // Some exporters write an empty tensor for "no value".
  if (value.present() && value.type().ranked && product(value.shape()) == 0) value = {};
  return n.add("pad", {n.input().unpacked(), value.present() ? value.unpacked() : value}, attrs)
      .cast(n.input().dtype());
}

Expr tile(Lowering& n) { return n.input().apply("tile", {{"repeats", n.input(1).fed()}}); }

Expr range(Lowering& n) {
  return n.add("range", {},
               {{"start", n.input(0).fed()},
                {"stop", n.input(1).fed()},
                {"step", n.input(2).fed()},
                {"dtype", n.input(0).dtype()}});
}

Expr one_hot(Lowering& n) {
  Expr indices = n.input(0).cast(DType::kInt64);
  const Expr depth = n.input(1).cast(DType::kInt64);
  // Negative indices were out of range until opset 11.
  if (n.opset() < 11)
    indices = where(indices.with("less", indices.scalar(0)), depth.reshape(Ints{}), indices);
  return indices.with("oneHot", n.input(2), {{"depth", depth.fed()}, {"axis", n.get_int("axis", -1)}});
}

Expr trilu(Lowering& n) {
  Attributes attrs = {{"upper", n.get_bool("upper", true)}};
  n.feed(attrs, "diagonal", 1);
  return n.input().apply("triangle", attrs);
}

Expr eye_like(Lowering& n) {
  const Expr x = n.input();
  require(!x.type().ranked || x.rank() == 2, "the input is ", x.type(), "; expected a matrix");
  const int64_t diagonal = n.get_int("k", 0);
  return n.scalar(n.get_dtype("dtype", x.dtype()), 1)
      .broadcast_to(x.sizes().fed())
      .apply("triangle", {{"upper", true}, {"diagonal", diagonal}})
      .apply("triangle", {{"upper", false}, {"diagonal", diagonal}});
}

void top_k(Lowering& n) {
  Attributes attrs = {{"axis", n.get_int("axis", -1)}, {"largest", n.get_bool("largest", true)}};
  n.feed(attrs, "k", 1, "k");
  n.emit("topK", {n.input()}, attrs, 2);
}

Expr non_zero(Lowering& n) { return n.input().cast(DType::kBool).apply("nonZero"); }

Expr compress(Lowering& n) {
  Attributes attrs;
  n.copy(attrs, "axis");
  return n.add("compress", n.inputs(), attrs);
}

void unique(Lowering& n) {
  Attributes attrs = {{"sorted", n.get_bool("sorted", true)}};
  n.copy(attrs, "axis");
  n.emit("unique", n.inputs(), attrs);
}

Expr reverse_sequence(Lowering& n) {
  const int64_t time_axis = n.get_int("time_axis", 0);
  require(n.get_int("batch_axis", 1) == (time_axis == 0 ? 1 : 0),
          "expected 'batch_axis' and 'time_axis' to be 0 and 1, in either order");
  return n.add("reverseSequence", n.inputs(), {{"timeAxis", time_axis}});
}

}  // namespace

void register_index(LoweringTable& table) {
  table.add("Gather", gather, "gather");
  table.add("GatherElements", gather, "gatherElements");
  table.add("GatherND", gather_nd);
  table.add("Scatter", scatter, "scatterElements");
  table.add("ScatterElements", scatter, "scatterElements");
  table.add("ScatterND", scatter, "scatterNd");
  table.add("TensorScatter", tensor_scatter);
  table.add("Pad", pad);
  table.add("Tile", tile);
  table.add("Range", range);
  table.add("OneHot", one_hot);
  table.add("Trilu", trilu);
  table.add("EyeLike", eye_like);
  table.add("TopK", top_k);
  table.add("NonZero", non_zero);
  table.add("Compress", compress);
  table.add("Unique", unique);
  table.add("ReverseSequence", reverse_sequence);
}

}  // namespace weft::onnx
