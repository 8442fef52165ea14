#include "tests/graph/random/random_graph.h"

#include <array>
#include <cmath>
#include <numeric>

#include "graph/import/expr.h"
#include "graph/rebuild.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

// Each step adds a pattern to a float32 tensor of four axes, and returns another such tensor.
class Generator {
 public:
  Generator(uint64_t seed, Awkward awkward) : random_(seed), awkward_(awkward), builder_(result_.graph) {}

  RandomGraph generate() {
    static constexpr std::array kSteps = {
        &Generator::convolve, &Generator::convolve,  &Generator::convolve,   &Generator::convolve_transposed,
        &Generator::pool,     &Generator::pad,       &Generator::batch_norm, &Generator::activate,
        &Generator::affine,   &Generator::combine,   &Generator::project,    &Generator::project,
        &Generator::gelu,     &Generator::normalize, &Generator::attend,     &Generator::reduce,
        &Generator::permute,  &Generator::regroup,   &Generator::cut,        &Generator::join};
    Expr x = values_.emplace_back(input({between(1, 3), channels(), between(1, 9), between(1, 9)}));
    for (int64_t steps = between(2, 9); steps > 0; --steps) {
      auto step = kSteps[between(0, kSteps.size() - 1)];
      if (awkward_ != Awkward::kNothing && one_in(3))
        step = awkward_ == Awkward::kSizes ? &Generator::measure : &Generator::rescale;
      const Expr y = (this->*step)(one_in(6) ? earlier() : x);
      if (product(y.shape()).value() <= kMostElements) x = values_.emplace_back(y);
    }
    add_outputs(x);
    awkward_ == Awkward::kSizes ? shrink_some_sizes() : free_some_sizes();
    return std::move(result_);
  }

 private:
  static constexpr int64_t kMostElements = 20'000;

  int64_t between(int64_t low, int64_t high) { return random_.integer(low, high); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  int64_t channels() { return one_of({1, 2, 3, 5, 8, 16, 19}); }
  Ints several(int count, int64_t low, int64_t high) {
    Ints values;
    while (std::ssize(values) < count) values.push_back(between(low, high));
    return values;
  }

  static int64_t size(Expr x, int axis) { return x.shape()[axis].value(); }
  Expr earlier() { return values_[between(0, std::ssize(values_) - 1)]; }
  Expr constant(const Tensor& tensor) { return {builder_, builder_.constant(tensor)}; }
  Expr input(const Shape& shape) {
    const Tensor& tensor = result_.inputs.emplace_back(random_.floats(shape));
    return {builder_, builder_.input(str("x", result_.inputs.size()), ValueType::of(tensor))};
  }
  Expr weights(const Shape& shape, int64_t terms = 1) {
    const double bound = 1.5 / std::sqrt(terms);
    return constant(random_.floats(shape, -bound, bound));
  }
  Expr add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) {
    return {builder_, builder_.add(op, inputs, attrs)};
  }

  // Something that broadcasts to x: most often along the channels or the last axis.
  Expr operand_for(Expr x) {
    const int64_t kept = one_of({-1, 0, 1, 1, 1, 2, 3, 3, 3, 4});
    Shape shape = to_shape(x.shape());
    for (int axis = 0; axis < 4 && kept < 4; ++axis) shape[axis] = axis == kept ? shape[axis] : 1;
    while (!shape.empty() && shape[0] == 1 && !one_in(4)) shape.erase(0);
    return one_in(6) ? input(shape) : weights(shape);
  }

  Expr finish_layer(Expr y) {
    if (one_in(3)) y = combine(y);
    return one_in(2) ? activate(y) : y;
  }

  Expr convolve(Expr x) {
    const int64_t in = size(x, 1);
    const int64_t groups = one_in(4) ? in : std::gcd(in, one_of({1, 1, 2}));
    const int64_t out = groups == 1 ? channels() : groups * one_of({1, 1, 2});
    const int64_t height = one_of({1, 1, 2, 3, 3, 3, 5});
    const int64_t width = one_in(5) ? between(1, 3) : height;
    Attributes attrs{{"groups", groups}, {"strides", several(2, 1, one_of({1, 2}))}};
    if (one_in(4) || height > size(x, 2) || width > size(x, 3)) {
      attrs.set("autoPad", one_of({"sameUpper", "sameLower"}))
          .set("dilations", several(2, 1, one_of({1, 2})));
    } else {
      attrs.set("pads", one_in(3) ? several(4, 0, 2) : Ints{height / 2, width / 2, height / 2, width / 2});
    }
    const Expr w = weights({out, in / groups, height, width}, in / groups * height * width);
    const Expr y = add("conv", {x, w, one_in(2) ? weights({out}) : Expr()}, attrs);
    return finish_layer(one_in(3) ? batch_norm(y) : y);
  }

  Expr convolve_transposed(Expr x) {
    const Expr w = weights({size(x, 1), channels(), between(1, 3), between(1, 3)}, 4 * size(x, 1));
    return finish_layer(x.with("convTranspose", w, {{"strides", several(2, 1, 2)}}));
  }

  Expr pool(Expr x) {
    const Ints kernel = {between(1, std::min<int64_t>(size(x, 2), 3)),
                         between(1, std::min<int64_t>(size(x, 3), 3))};
    Attributes attrs{{"kernel", kernel}, {"strides", several(2, 1, 2)}, {"ceilMode", one_in(2)}};
    if (one_in(2)) attrs.set("pads", Ints{kernel[0] / 2, between(0, kernel[1] - 1), kernel[0] / 2, 0});
    if (one_in(2)) return x.apply("maxPool", attrs);
    return x.apply("averagePool", attrs.set("divisor", one_of({"inside", "padded"})));
  }

  Expr pad(Expr x) {
    const Attributes attrs{{"pads", several(4, 0, 2)},
                           {"axes", Ints{one_of({1, 2, 2, 2}), 3}},
                           {"mode", one_of({"constant", "constant", "edge"})}};
    const Expr y = add("pad", {x, one_in(3) ? x.scalar(one_of({0.0, 0.5})) : Expr()}, attrs);
    return one_in(2) ? pool(y) : convolve(y);
  }

  Expr batch_norm(Expr x) {
    const Shape each = {size(x, 1)};
    return add("batchNorm",
               {x, weights(each), weights(each), weights(each), constant(random_.floats(each, 0.5, 2))});
  }

  Expr activate(Expr x) {
    switch (between(0, 6)) {
      case 0: return add("clip", {x, x.scalar(one_of({0.0, -0.5})), x.scalar(one_of({6.0, 0.5}))});
      case 1: return x * x.apply("sigmoid");
      case 2: return x * x.apply("hardSigmoid", {{"alpha", one_of({1.0 / 6, 0.2})}, {"beta", 0.5}});
      case 3: return x.apply("leakyRelu", {{"alpha", one_of({0.1, -0.5, 2.0})}});
      default:
        return x.apply(
            one_of({"relu", "relu", "relu", "tanh", "sigmoid", "gelu", "hardSwish", "neg", "abs"}));
    }
  }

  Expr affine(Expr x) {
    const char* op = one_of({"add", "add", "mul", "mul", "sub", "max"});
    const Expr other = operand_for(x);
    return one_in(3) ? other.with(op, x) : x.with(op, other);
  }

  Expr combine(Expr x) {
    for (const Expr other : values_) {
      if (other.shape() == x.shape() && !one_in(3))
        return one_in(2) ? x + other : other.with(one_of({"add", "sub"}), x);
    }
    return affine(x);
  }

  Expr linear(Expr x, int64_t out) {
    const int64_t in = size(x, x.rank() - 1);
    const Expr y =
        x.with("matmul", one_in(4) ? weights({out, in}, in).transpose({1, 0}) : weights({in, out}, in));
    return one_in(3) ? y : y + weights({out});
  }

  Expr project(Expr x) {
    if (!one_in(4)) return finish_layer(linear(x, one_in(2) ? size(x, 3) : channels()));
    const int64_t out = channels();
    const Expr gate = activate(linear(x, out));
    return gate * linear(x, out);
  }

  Expr gelu(Expr x) {
    const double half = one_of({0.5, 0.5, 0.5, 0.4});
    const Expr cubic = x + x.with("pow", x.scalar(one_of({3.0, 3.0, 2.0}))) * 0.044715;
    const Expr curve =
        one_in(2) ? (x / one_of({M_SQRT2, M_SQRT2, 1.5})).apply("erf") : (cubic * 0.7978845608).apply("tanh");
    return one_in(2) ? x * half * (curve + 1.0) : x * (curve + 1.0) * half;
  }

  Expr normalize(Expr x) {
    const Attributes along{{"axes", one_in(4) ? Ints{2, 3} : Ints{one_of({-1, -1, 3, 1})}},
                           {"keepDims", true}};
    const Expr centred = one_in(3) ? x : x - x.apply("reduceMean", along);
    const Expr square = one_in(2) ? centred * centred : centred.with("pow", x.scalar(2));
    const Expr spread = (square.apply("reduceMean", along) + 0.1).apply("sqrt");
    const Expr y = one_in(2) ? centred / spread : centred * spread.apply("reciprocal");
    if (one_in(4)) return y;
    const Expr scaled = y * operand_for(y);
    return one_in(3) ? scaled : scaled + operand_for(y);
  }

  Expr attend(Expr x) {
    const int64_t heads = between(1, 3);
    const int64_t depth = one_of({1, 3, 8, 17});
    const Expr tokens = x.reshape(concat({x.size(0), constant(i64({1}, {-1})), x.size(3)}).fed());
    const int64_t length = size(tokens, 1);
    if (length > 100) return x;
    const auto split_heads = [&](const Ints& order) {
      const Expr projected = linear(tokens, heads * depth);
      const Expr shape = concat({projected.sizes(0, 2), constant(i64({2}, {heads, depth}))});
      return projected.reshape(Fed{shape}).transpose(order);
    };
    const Expr q = split_heads({0, 2, 1, 3});
    const Expr k = split_heads({0, 2, 3, 1});
    const Expr v = split_heads({0, 2, 1, 3});
    Expr scores = one_in(2) ? q.with("matmul", k) / 3.0 : (q * 0.5).with("matmul", k * one_of({0.5, -0.5}));
    if (one_in(2))
      scores = scores + input({one_of({int64_t{1}, size(x, 0)}), 1, one_of({int64_t{1}, length}), length});
    if (one_in(8)) scores = scores * 0.5;
    const Expr y = scores.apply("softmax", {{"axis", one_of({-1, -1, 3, 2})}}).with("matmul", v);
    return one_in(3) ? y : y.transpose({0, 2, 1, 3}).reshape(Ints{size(x, 0), 1, length, heads * depth});
  }

  Expr reduce(Expr x) {
    if (one_in(3)) return x.apply(one_of({"softmax", "logSoftmax"}), {{"axis", between(-4, 3)}});
    const Ints axes = one_in(2) ? Ints{2, 3} : Ints{between(-4, 3)};
    const bool keep = !one_in(3);
    const Expr reduced =
        x.apply(one_of({"reduceMean", "reduceMean", "reduceMax"}), {{"axes", axes}, {"keepDims", keep}});
    const Expr y = keep ? reduced : reduced.unsqueeze(axes);
    return one_in(2) ? y : x * y.apply("sigmoid");
  }

  Expr permute(Expr x) {
    Ints order = {0, 1, 2, 3};
    for (int axis = 3; axis > 0; --axis) std::swap(order[axis], order[between(0, axis)]);
    return x.transpose(one_of({order, order, Ints{0, 2, 3, 1}, Ints{0, 3, 1, 2}}));
  }

  Expr regroup(Expr x) {
    const Expr flat =
        x.apply("collapse", {{"axis", between(0, 4)}}).cast(one_of({DType::kFloat32, DType::kFloat64}));
    const Expr shape = one_in(2) ? x.sizes() : concat({x.size(0), x.size(3), x.size(1), x.size(2)});
    return flat.cast(DType::kFloat32).reshape(Fed{shape});
  }

  Expr cut(Expr x) {
    const int axis = static_cast<int>(between(0, 3));
    if (size(x, axis) > 1 && one_in(2))
      return {builder_, builder_.add_multi("split", {x}, {{"axis", axis}}, 2)[between(0, 1)]};
    const int64_t step = one_of({1, 2, -1, -2});
    return x.apply("slice", {{"starts", between(0, size(x, axis) - 1)},
                             {"ends", step > 0 ? INT64_MAX : INT64_MIN},
                             {"steps", step},
                             {"axes", axis}});
  }

  Expr join(Expr x) { return concat({one_in(2) ? x : affine(x), activate(x)}, one_of({1, 1, -1, 2, 0})); }

  // Shape arithmetic whose results can be 0 or negative, and flow into the values.
  Expr measure(Expr x) {
    const auto any_size = [&] { return x.size(between(0, 3)); };
    Expr probe = x;
    if (one_in(3)) {
      probe = add("range", {}, {{"stop", (any_size() - one_of({0.0, 1.0, 3.0})).fed()}});
    } else {
      const int64_t first = between(0, 3);
      const Expr rest =
          one_in(2) ? constant(i64({1}, {-1})) : x.size((first + 2) % 4) * x.size((first + 3) % 4);
      const Expr shape = concat({x.size(first), x.size((first + 1) % 4), rest});
      const Expr source = one_in(2) ? x : x.apply("collapse", {{"axis", between(1, 3)}});
      probe = source.apply("reshape", {{"shape", shape.fed()}, {"zeroCopies", true}});
    }
    builder_.output(str("sizes", result_.graph.outputs.size()), probe.sizes());
    if (one_in(2)) return x + probe.size(0).cast(DType::kFloat32) * 0.01;
    // As exporters write a layer on a batch of sequences.
    const int64_t out = channels();
    const Expr rows = x.reshape(Ints{-1, size(x, 3)}).with("matmul", weights({size(x, 3), out}, size(x, 3)));
    const Expr shape = concat({x.sizes(0, 3), constant(i64({1}, {out}))});
    return finish_layer(rows.apply("reshape", {{"shape", shape.fed()}, {"zeroCopies", true}}));
  }

  // Powers of two change no digit, so a layer between huge and tiny factors gives an ordinary result.
  Expr rescale(Expr x) {
    const int64_t before = one_of({-90, -50, -15, 0, 15, 50, 90});
    const int64_t within = std::clamp<int64_t>(one_of({-90, -50, -15, 15, 50, 90}) - before, -100, 100);
    const auto times = [](Expr value, int64_t exponent) { return value * std::exp2(exponent); };
    const auto restored = [&](Expr y, int64_t exponent) {
      const int64_t part = one_of({int64_t{0}, exponent / 2, std::clamp<int64_t>(exponent, -19, 19)});
      return times(times(y, -part), part - exponent);
    };
    const Expr scaled = times(x, before);
    const int64_t in = size(x, 1);
    switch (between(0, 4)) {
      case 0: {
        const Expr w = times(weights({in, in, 3, 3}, 9 * in), within);
        return restored(scaled.with("conv", w, {{"autoPad", "sameUpper"}}), before + within);
      }
      case 1: {
        const Expr y = scaled.with("conv", times(weights({in, in, 1, 1}, in), within));
        const Expr zeros = constant(Tensor::zeros(DType::kFloat32, {in}));
        return add("batchNorm",
                   {y, times(weights({in}), -before - within), weights({in}), zeros, zeros + 1.0});
      }
      case 2: {
        const Expr y = scaled.with("matmul", times(weights({size(x, 3), 5}, size(x, 3)), within));
        return restored(y + times(weights({5}), before + within), before + within);
      }
      case 3: {
        const Expr scores =
            times(scaled, -before).with("matmul", times(times(x, within), -within).transpose({0, 1, 3, 2}));
        return scores.apply("softmax").with("matmul", x);
      }
      default: {
        const Expr y = times(x, before * 2 / 3);
        const Expr mean = (y * y).apply("reduceMean", {{"axes", Ints{-1}}, {"keepDims", true}});
        return y / (mean + 0.1 * std::exp2(before * 2 / 3 * 2)).apply("sqrt");
      }
    }
  }

  // Values from the midst of a pattern become outputs too: a fusion must not swallow them.
  void add_outputs(Expr last) {
    const Graph& graph = result_.graph;
    builder_.output("y", last);
    for (int64_t extra = one_of({0, 0, 1, 2, 4}); extra > 0 && !graph.nodes.empty(); --extra) {
      builder_.output(str("inner", extra), graph.nodes[between(0, std::ssize(graph.nodes) - 1)].output());
    }
  }

  void free_some_sizes() {
    const int64_t odds = one_of({1, 3, 1000});
    for (const GraphInput& input : result_.graph.inputs) {
      for (Dim& dim : result_.graph.values[input.value].type.dims) dim = one_in(odds) ? Dim::unknown() : dim;
    }
    result_.graph = rebuild(std::move(result_.graph));
  }

  // Some sizes of the first input become 0 or 1, wherever they occur. They are named, or else declared so.
  void shrink_some_sizes() {
    const Shape first = result_.inputs[0].shape();
    const Shape fed{one_of({0, 0, 1}), first[1], one_of({int64_t{0}, int64_t{1}, first[2], first[2]}),
                    one_of({int64_t{0}, int64_t{1}, first[3], first[3], first[3], first[3]})};
    const bool named = !one_in(4);
    for (size_t i = 0; i < result_.inputs.size(); ++i) {
      GraphInput& input = result_.graph.inputs[i];
      Dims& dims = result_.graph.values[input.value].type.dims;
      Shape shape = result_.inputs[i].shape();
      input.dim_names.resize(shape.size());
      for (int axis = 0; axis < shape.size(); ++axis) {
        const int place = axis + first.size() - shape.size();
        if (place == 1 || shape[axis] != first[place]) continue;
        shape[axis] = fed[place];
        dims[axis] = named ? Dim::unknown() : fed[place];
        input.dim_names[axis] = str("size", place);
      }
      result_.inputs[i] = random_.floats(shape);
    }
    result_.graph = rebuild(std::move(result_.graph));
  }

  Random random_;
  Awkward awkward_;
  RandomGraph result_;
  GraphBuilder builder_;
  std::vector<Expr> values_;
};

}  // namespace

RandomGraph random_graph(uint64_t seed, Awkward awkward) { return Generator(seed, awkward).generate(); }

std::string listing(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    text += str("\n  ", node.output(), " = ", node.op->name, '(');
    for_each_operand(node, [&](ValueId value) { text += str(value, ": ", graph.values[value].type, "; "); });
    for (const NamedAttribute& attribute : node.attrs) text += str(attribute.name, '=', attribute.value, ' ');
    text += ')';
  }
  for (const GraphOutput& output : graph.outputs) text += str("\n  ", output.name, " = ", output.value);
  return text;
}

}  // namespace weft::testing
