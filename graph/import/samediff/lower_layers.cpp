// The layers of neural networks.
#include <algorithm>
#include <array>
#include <numeric>

#include "graph/import/ranks.h"
#include "graph/import/samediff/lowering.h"

namespace weft::samediff {
namespace {

// Swaps the last two axes. A vector stays as it is.
Expr transposed_if(bool wanted, Expr x) {
  if (wanted && !x.type().ranked) {
    const Expr axes = axes_of(x);
    const Expr order = concat({axes.slice(0, 0, -2), axes.slice(0, -2, INT64_MAX).reversed(0)});
    return x.apply("transpose", {{"perm", order.fed()}});
  }
  if (!wanted || x.rank() < 2) return x;
  const int rank = x.rank();
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return x.transpose(order);
}

// T[1], beta, scales what the result held before, which in a graph is nothing.
Expr matmul(const Call& c) {
  const Expr product = transposed_if(c.integer(0, 0) != 0, c.operand(0))
                           .with("matmul", transposed_if(c.integer(1, 0) != 0, c.operand(1)));
  const double alpha = c.real(0, 1);
  return transposed_if(c.integer(2, 0) != 0,
                       alpha == 1 ? product : product * c.scalar(product.dtype(), alpha));
}

Expr dense(const Call& c) {
  return c.operand(0).with("matmul", transposed_if(c.integer(0, 0) == 1, c.operand(1))) +
         c.operand(2).reshape(Ints{-1});
}

Expr add_bias(const Call& c) {
  return c.operand(0) + along_axes(c.operand(1), c.input(), {c.flag(0) ? 1 : -1});
}

Expr softmax(const Call& c) { return c.operand().apply(c.native_op(), {{"axis", c.integer(0, -1)}}); }

Expr batch_norm(const Call& c) {
  const Expr x = c.operand();
  const bool has_gamma = c.integer(0) != 0;
  const bool has_beta = c.integer(1) != 0;
  const Ints axes = c.op().ints.size() > 2 ? c.integers(2, c.op().ints.size() - 2) : Ints{-1};
  const Expr mean = c.operand(1);
  const Expr gamma = has_gamma ? c.operand(3) : x.scalar(1).broadcast_to(mean.sizes().fed());
  const Expr beta = has_beta ? c.operand(has_gamma ? 4 : 3) : x.scalar(0).broadcast_to(mean.sizes().fed());
  const auto flat = [](Expr parameter) { return parameter.reshape(Ints{-1}); };
  if (axes == Ints{1})
    return c.add("batchNorm", {x, flat(gamma), flat(beta), flat(mean), flat(c.operand(2))},
                 {{"epsilon", c.real(0, 0)}});
  const auto spread = [&](Expr parameter) { return along_axes(parameter, x, axes); };
  return (x - spread(mean)) * (spread(gamma) / (spread(c.operand(2)) + c.real(0, 0)).apply("sqrt")) +
         spread(beta);
}

Expr layer_norm(const Call& c) {
  // SameDiff has no epsilon, and turns the 0 / 0 of a constant row into 0. This does the same.
  constexpr double kEpsilon = 1e-30;
  const Expr x = c.input().cast(c.result_dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
  Attributes over = {{"keepDims", true}};
  if (!c.op().ints.empty()) over.set("axes", c.op().ints);
  const Expr centered = x - x.apply("reduceMean", over);
  const auto parameter = [&](size_t index) {
    return along_axes(c.input(index).cast(x.dtype()), x, {c.flag(0, true) ? 1 : -1});
  };
  const Expr y =
      centered / (centered.apply("square").apply("reduceMean", over) + kEpsilon).apply("sqrt") * parameter(1);
  return c.has_input(2) ? y + parameter(2) : y;
}

Expr move_axis(Expr x, int64_t rank, int64_t from, int64_t to) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return x.transpose(order);
}

/// The arguments that convolutions and pools share: kernel, strides, pads and dilations, then the mode.
struct Window {
  Window(const Call& c, size_t spatial_axes, size_t layout_argument)
      : axes(static_cast<int64_t>(spatial_axes)),
        kernel(c.integers(0, spatial_axes)),
        channels_last(c.integer(layout_argument, 0) != 0) {
    attrs.set("strides", c.integers(spatial_axes, spatial_axes))
        .set("dilations", c.integers(3 * spatial_axes, spatial_axes));
    const int64_t mode = c.integer(4 * spatial_axes);
    require(mode == 0 || mode == 1, ErrorCode::kUnsupported, "its padding mode is ", mode,
            "; expected 0 (explicit) or 1 (same)");
    const Ints one_side = c.integers(2 * spatial_axes, spatial_axes);
    Ints pads = one_side;
    pads.insert(pads.end(), one_side.begin(), one_side.end());
    if (mode == 1) {
      attrs.set("autoPad", "sameUpper");
    } else {
      attrs.set("pads", pads);
    }
  }

  Expr apply(const Call& c, std::string_view op, std::vector<ValueId> other_inputs) const {
    const Expr x = with_rank(c.operand(), static_cast<int>(axes) + 2);
    other_inputs.insert(other_inputs.begin(), channels_last ? move_axis(x, axes + 2, axes + 1, 1) : x);
    const Expr y = c.add(op, other_inputs, attrs);
    return channels_last ? move_axis(y, axes + 2, 1, axes + 1) : y;
  }

  int64_t axes;
  Ints kernel;
  bool channels_last;
  Attributes attrs;
};

// As [out, in, kernel...].
Expr convolution_weights(const Call& c, const Window& window) {
  const int64_t rank = window.axes + 2;
  const int64_t format = c.integer(4 * window.axes + 2, 0);
  require(format >= 0 && format <= 2, "its weight format is ", format, "; expected 0 to 2");
  Expr weights = c.operand(1);
  if (format == 0) weights = move_axis(weights, rank, rank - 1, 0);
  if (format != 1) weights = move_axis(weights, rank, rank - 1, 1);
  Dims expected = {Dim::unknown(), Dim::unknown()};
  for (const int64_t size : window.kernel) expected.push_back(size > 0 ? Dim(size) : Dim::unknown());
  if (weights.type().ranked) unify(weights.shape(), expected, "the shape of the weights, outputs first,");
  return weights;
}

Expr convolution_bias(const Call& c) { return c.has_input(2) ? c.operand(2).reshape(Ints{-1}) : Expr(); }

template <size_t kAxes>
Expr convolution(const Call& c) {
  const Window window(c, kAxes, 4 * kAxes + 1);
  return window.apply(c, "conv", {convolution_weights(c, window), convolution_bias(c)});
}

Expr depthwise_convolution(const Call& c) {
  Window window(c, 2, 9);
  const Expr weights = convolution_weights(c, window).transpose({1, 0, 2, 3});
  window.attrs.set("groups", weights.size(0).fed());
  return window.apply(
      c, "conv", {weights.reshape(concat({c.ints({-1, 1}), weights.sizes(2)}).fed()), convolution_bias(c)});
}

template <size_t kAxes>
Expr pool(const Call& c) {
  Window window(c, kAxes, 4 * kAxes + 2);
  window.attrs.set("kernel", window.kernel);
  if (c.native_op() == "averagePool")
    window.attrs.set("divisor", c.integer(4 * kAxes + 1, 0) == 0 ? "inside" : "kernel");
  return window.apply(c, c.native_op(), {});
}

class LstmLayer {
 public:
  explicit LstmLayer(const Call& c) : c_(c), layout_(c.integer(0)), direction_(c.integer(1)) {
    require(layout_ >= 0 && layout_ <= 3, "its layout is ", layout_, "; expected 0 to 3");
    require(direction_ >= kForward && direction_ <= kOnNewAxis, "its direction is ", direction_,
            "; expected 0 to 4");
  }

  std::vector<Expr> lower() {
    const std::vector<Expr> outputs = c_.add_multi("lstm", inputs(), attributes(), 3);
    std::vector<Expr> results;
    if (c_.flag(kReturnsSequence)) results.push_back(sequence(outputs[0]));
    if (c_.flag(kReturnsHidden)) results.push_back(both_ways() ? outputs[1] : outputs[1].squeeze(0));
    if (c_.flag(kReturnsCell)) results.push_back(both_ways() ? outputs[2] : outputs[2].squeeze(0));
    return results;
  }

 private:
  enum Flag : uint8_t {
    kHasBias,
    kHasLengths,
    kHasHidden,
    kHasCell,
    kHasPeepholes,
    kReturnsSequence,
    kReturnsHidden,
    kReturnsCell
  };
  enum Direction : uint8_t { kForward, kBackward, kSummed, kConcatenated, kOnNewAxis };
  enum Layout : uint8_t { kBatchFirst = 1, kTimeLast = 2 };

  bool both_ways() const { return direction_ >= kSummed; }

  // Going only backward, a short sequence is the last steps of x. Going both ways, it is the first ones.
  bool flips_time() const { return direction_ == kBackward && c_.flag(kHasLengths); }

  // The next input, with an axis for the directions.
  Expr take() {
    const Expr value = c_.operand(next_input_++);
    return both_ways() ? value : value.unsqueeze(0);
  }

  Expr reordered(Expr gates, const Ints& order) const {
    const std::vector<Expr> blocks =
        c_.add_multi("split", {gates}, {{"axis", -1}}, static_cast<int>(order.size()));
    std::vector<Expr> parts;
    for (const int64_t index : order) parts.push_back(blocks[index]);
    return concat(parts, -1);
  }

  // From input, forget, candidate, output to Weft's input, output, forget, candidate.
  Expr take_gates() { return reordered(take(), {0, 3, 1, 2}); }

  std::vector<ValueId> inputs() {
    Expr x = c_.operand();
    if (layout_ == kBatchFirst || layout_ == kTimeLast)
      x = x.transpose(layout_ == kBatchFirst ? Ints{1, 0, 2} : Ints{2, 0, 1});
    if (flips_time()) x = x.reversed(0);
    const Expr w = take_gates().transpose({0, 2, 1});
    const Expr r = take_gates().transpose({0, 2, 1});
    Expr bias = c_.flag(kHasBias) ? take_gates() : Expr();
    if (bias.present()) bias = concat({bias, bias.scalar(0).broadcast_to(bias.sizes().fed())}, -1);
    const Expr lengths = c_.flag(kHasLengths) ? c_.index_input(next_input_++) : Expr();
    const Expr hidden = c_.flag(kHasHidden) ? take() : Expr();
    const Expr cell = c_.flag(kHasCell) ? take() : Expr();
    return {x,       w,      r,    bias,
            lengths, hidden, cell, c_.flag(kHasPeepholes) ? reordered(take(), {0, 2, 1}) : Expr()};
  }

  std::string_view activation(size_t argument) const {
    constexpr std::array<std::string_view, 11> kNames = {
        "tanh", "relu", "sigmoid", "", "", "", "", "hardSigmoid", "", "softsign", "softplus"};
    const int64_t number = c_.integer(argument);
    require(number >= 0 && number < std::ssize(kNames) && !kNames[number].empty(), ErrorCode::kUnsupported,
            "it has the activation ", number, "; expected 0, 1, 2, 7, 9 or 10");
    return kNames[number];
  }

  Attributes attributes() const {
    const std::string names = str(activation(2), ',', activation(3), ',', activation(4));
    Attributes attrs = {{"activations", both_ways() ? str(names, ',', names) : names},
                        {"direction", both_ways()                              ? "bidirectional"
                                      : direction_ == kForward || flips_time() ? "forward"
                                                                               : "reverse"}};
    if (c_.real(0, 0) != 0) attrs.set("cellClip", c_.real(0, 0));
    return attrs;
  }

  // From [time, directions, batch, hidden].
  Expr sequence(Expr y) const {
    if (direction_ == kOnNewAxis) return y;
    if (flips_time()) y = y.reversed(0);
    const Expr first = y.slice(1, 0, 1).squeeze(1);
    const Expr second = both_ways() ? y.slice(1, 1, 2).squeeze(1) : Expr();
    const Expr joined = !both_ways()            ? first
                        : direction_ == kSummed ? first + second
                                                : concat({first, second}, -1);
    if (layout_ != kBatchFirst && layout_ != kTimeLast) return joined;
    return joined.transpose(layout_ == kBatchFirst ? Ints{1, 0, 2} : Ints{1, 2, 0});
  }

  const Call& c_;
  int64_t layout_;
  int64_t direction_;
  size_t next_input_ = 1;
};

}  // namespace

void register_layers(LoweringTable& table) {
  table.add("matmul", matmul);
  table.alias("mmul", "matmul");
  table.add("xw_plus_b", dense);
  table.add("biasadd", add_bias);
  table.add("softmax", softmax, "softmax");
  table.add("log_softmax", softmax, "logSoftmax");
  table.add("batchnorm", batch_norm);
  table.add("layer_norm", layer_norm);
  table.add("conv2d", convolution<2>);
  table.add("conv3dnew", convolution<3>);
  table.add("depthwise_conv2d", depthwise_convolution);
  table.add("maxpool2d", pool<2>, "maxPool");
  table.add("avgpool2d", pool<2>, "averagePool");
  table.add("maxpool3dnew", pool<3>, "maxPool");
  table.add("avgpool3dnew", pool<3>, "averagePool");
  table.add("lstmLayer", [](const Call& c) { return LstmLayer(c).lower(); });
}

}  // namespace weft::samediff
