#include "graph/passes/weights/weights.h"

#include "graph/pattern.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"
#include "os/fork.h"

namespace weft {
namespace {

constexpr size_t kMostWideningSteps = 4;
constexpr TypeSet kWeightFloats = kHalfTypes | TypeSet{DType::kFloat32};

struct WeightPatterns {
  Pattern matmul = pattern::op("matmul");
  Pattern gemm = pattern::op("gemm");
  Pattern conv = pattern::op("conv");
  Pattern recurrent = pattern::op("lstm") | pattern::op("gru") | pattern::op("rnn");
  Pattern gather = pattern::op("gather");

  Pattern dequantize = pattern::op("dequantize", pattern::constant(), pattern::constant());
  Pattern widening =
      pattern::of_type({DType::kFloat32}, pattern::op("cast", pattern::of_type(kHalfTypes, pattern::any())));
  Pattern transpose = pattern::op("transpose");
  Pattern slice = pattern::op("slice");
  Pattern step = widening | transpose | slice;
};

const WeightPatterns& weight_patterns() {
  return made_once([] { return WeightPatterns(); });
}

/// Returns whether the step is one that Weights can stand for.
bool take_step(const Rewriter& r, const Node& step, Weights& weights) {
  const Shape shape = to_shape(r.shape(step.output()));
  const int rank = shape.size();
  if (match(r, weight_patterns().transpose, step.output())) {
    const Shape before = weights.order;
    for (int axis = 0; axis < rank; ++axis)
      weights.order[axis] =
          before[step.attrs.has("perm") ? normalize_axis(step.attrs.get_ints("perm")[axis], rank)
                                        : rank - 1 - axis];
  } else if (match(r, weight_patterns().slice, step.output())) {
    if (step.attrs.has("steps") || std::ranges::any_of(step.attrs.get_ints("starts"), std::identity()))
      return false;
  }
  weights.shape = shape;
  return true;
}

Tensor as_float32(const Tensor& x, Workers* workers = nullptr) {
  return !x.defined() || x.dtype() == DType::kFloat32
             ? x
             : evaluate("cast", {x}, {{"dtype", DType::kFloat32}}, workers);
}

bool has_one_parameter(const Weights& w) { return w.scale.size() <= 1 && w.zero_point.size() <= 1; }

bool can_take_narrow(const Rewriter& r, const Node& node, ValueId value) {
  const std::optional<int> axis = inner_axis_of_weights(r, node, value);
  const std::optional<Weights> weights = axis ? Weights::find(r, value) : std::nullopt;
  if (!axis || !weights) return false;
  if (match(r, weight_patterns().conv, node.output()))
    return weights->has_codes() || weights->elements.size() >= kFewestNarrowFilterWeights;
  return match(r, weight_patterns().gather, node.output()) ||
         weights->can_pack(*axis + weights->shape.size());
}

}  // namespace

std::optional<int> inner_axis_of_weights(const Rewriter& r, const Node& node, ValueId value) {
  const WeightPatterns& p = weight_patterns();
  const auto is = [&](const Pattern& op) { return match(r, op, node.output()).has_value(); };
  const int rank = r.type(value).ranked ? r.rank(value) : 0;
  if (is(p.recurrent) && (node.input(1) == value || node.input(2) == value)) return -1;
  if (is(p.gather) && node.input(0) == value && rank == 2 && node.attrs.at("axis") == Attribute(0)) return -1;
  if (node.input(1) != value) return std::nullopt;
  if (is(p.conv) && rank > 2) return 1 - rank;
  if (is(p.gemm) && rank == 2) return node.attrs.get_string("transB") == "N" ? -2 : -1;
  return is(p.matmul) && rank == 2 ? std::optional(-2) : std::nullopt;
}

bool widens_weights(const Rewriter& r, const Node& node) {
  const WeightPatterns& p = weight_patterns();
  if (!match(r, p.dequantize, node.output()) && !match(r, p.widening, node.output())) return false;
  std::vector<std::pair<ValueId, size_t>> pending{{node.output(), 0}};
  while (!pending.empty()) {
    const auto [value, steps] = pending.back();
    pending.pop_back();
    for (const Node* user : r.users(value)) {
      if (can_take_narrow(r, *user, value)) return true;
      if (steps < kMostWideningSteps && match(r, p.step, user->output()))
        pending.emplace_back(user->output(), steps + 1);
    }
  }
  return false;
}

std::optional<Weights> Weights::find(const Rewriter& r, ValueId value) {
  std::vector<const Node*> steps;
  while (steps.size() <= kMostWideningSteps && match(r, weight_patterns().step, value))
    value = steps.emplace_back(r.producer(value))->input(0);
  Weights weights;
  if (const std::optional<Match> found = match(r, weight_patterns().dequantize, value)) {
    const Node& node = found->node();
    if (node.input(2) != kNoValue && r.constant_of(node.input(2)) == nullptr) return std::nullopt;
    weights = {*r.constant_of(node.input(0)), *r.constant_of(node.input(1))};
    if (node.input(2) != kNoValue) weights.zero_point = *r.constant_of(node.input(2));
    if (!has_one_parameter(weights)) {
      weights.axis = normalize_axis(node.attrs.get_int("axis"), weights.elements.rank());
      weights.block = node.attrs.get_int("blockSize");
    }
  } else if (r.constant_of(value) != nullptr && kWeightFloats.contains(r.dtype(value))) {
    weights.elements = *r.constant_of(value);
  } else {
    return std::nullopt;
  }
  weights.shape = weights.elements.shape();
  for (int axis = 0; axis < weights.shape.size(); ++axis) weights.order.push_back(axis);
  for (; !steps.empty(); steps.pop_back()) {
    if (!take_step(r, *steps.back(), weights)) return std::nullopt;
  }
  return weights;
}

bool Weights::is_scaled_along(int outer_axis) const {
  if (has_one_parameter(*this)) return true;
  return block == 0 ? axis == order[outer_axis]
                    : elements.rank() == 2 && axis != order[outer_axis] && block >= elements.dim(axis);
}

bool Weights::can_pack(int row_axis) const {
  if (!simd::format_for(elements.dtype()) || element_count(shape) == 0) return false;
  if (has_one_parameter(*this)) return true;
  if (block == 0) return axis != order[row_axis];
  return axis == order[row_axis] &&
         (block >= shape[row_axis] || block % simd::WeightLayout::kShortestBlock == 0);
}

Tensor Weights::widened(Workers* workers) const {
  if (!has_codes()) return as_float32(elements, workers);
  return evaluate("dequantize", {elements, as_float32(scale), as_float32(zero_point)},
                  {{"axis", axis}, {"blockSize", block}}, workers);
}

WeightPacker::WeightPacker(Weights weights, int row_axis, int column_axis)
    : weights_(std::move(weights)),
      row_axis_(row_axis),
      column_axis_(column_axis),
      scales_(as_float32(weights_.scale)),
      zero_points_(as_float32(weights_.zero_point)),
      layout_(matrix(0).layout()) {
  for (int64_t index = 1; weights_.shape.size() > 2 && index < weights_.shape[0]; ++index)
    layout_.has_zero_points |= matrix(index).layout().has_zero_points;
}

simd::MatrixView WeightPacker::parameter(const Tensor& floats, int64_t index) const {
  Strides strides = Strides::filled(weights_.order.size(), 0);
  if (floats.size() > 1 && weights_.block > 0) strides = floats.strides();
  if (floats.size() > 1 && weights_.block == 0) strides[weights_.axis] = 1;
  return {floats.data<float>() + index * strides[weights_.order[0]], strides[weights_.order[row_axis_]],
          strides[weights_.order[column_axis_]]};
}

simd::WeightMatrix WeightPacker::matrix(int64_t index) const {
  const Tensor& elements = weights_.elements;
  const auto stride = [&](int axis) { return elements.stride(static_cast<int>(weights_.order[axis])); };
  const int64_t rows = weights_.shape[row_axis_];
  return {.dtype = elements.dtype(),
          .data = elements.bytes(),
          .first = index * stride(0),
          .row_stride = stride(row_axis_),
          .column_stride = stride(column_axis_),
          .rows = rows,
          .columns = weights_.shape[column_axis_],
          .block_rows = weights_.block > 0 ? std::min(weights_.block, rows) : rows,
          .scales = parameter(scales_, index),
          .zero_points = parameter(zero_points_, index)};
}

void WeightPacker::pack(int64_t index, int64_t first_column, int64_t columns, std::byte* panels,
                        Workers& workers) const {
  constexpr int64_t kColumnsPerTask = 256;  // Whole panels on every instruction set.
  const simd::WeightMatrix whole = matrix(index);
  workers.parallel_ranges(columns, kColumnsPerTask, [&](int64_t begin, int64_t end, int /*worker*/) {
    simd::pack_weights(whole.part(first_column + begin, end - begin), layout_,
                       panels + begin * layout_.column_bytes());
  });
}

Tensor WeightPacker::packed(Workers& workers) const {
  const int64_t columns = weights_.shape[column_axis_];
  Tensor panels = Tensor::allocate(DType::kUInt8, {layout_.bytes(columns)});
  pack(0, 0, columns, panels.bytes(), workers);
  release_pages();
  return panels;
}

void WeightPacker::release_pages() const {
  for (const Tensor* tensor : {&weights_.elements, &weights_.scale, &weights_.zero_point})
    tensor->release_pages();
}

}  // namespace weft
