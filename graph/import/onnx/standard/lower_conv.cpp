// Convolutions, pools, and the normalisations that come with them.

#include <algorithm>

#include "graph/import/onnx/standard/convolution.h"
#include "graph/import/ranks.h"

namespace weft::onnx {
namespace {

/// Some exporters write an empty list for the default.
void copy_list(const Lowering& n, Attributes& attrs, std::string_view name, std::string_view onnx_name) {
  const Ints values = n.get_ints(onnx_name, Ints{});
  if (!values.empty()) attrs.set(name, values);
}

Attributes window_of(const Lowering& n) {
  Attributes attrs;
  copy_list(n, attrs, "strides", "strides");
  copy_list(n, attrs, "dilations", "dilations");
  const std::string_view padding = n.get_string("auto_pad", "NOTSET");
  if (padding == "SAME_UPPER" || padding == "SAME_LOWER") {
    attrs.set("autoPad", padding == "SAME_UPPER" ? "sameUpper" : "sameLower");
  } else if (padding == "NOTSET" || padding.empty()) {
    copy_list(n, attrs, "pads", "pads");
  } else if (padding != "VALID") {
    fail("auto_pad is ", quote(padding), " but should be NOTSET, SAME_UPPER, SAME_LOWER or VALID");
  }
  return attrs;
}

Attributes pool_of(const Lowering& n) {
  return window_of(n).set("kernel", n.get_ints("kernel_shape")).set("ceilMode", n.get_bool("ceil_mode"));
}

Expr pooled_input(const Lowering& n) {
  return with_rank(n.input(), 2 + Shape(n.get_ints("kernel_shape")).size());
}

std::vector<ValueId> convolved_inputs(const Lowering& n) {
  return {with_rank_of(n.input(0), n.input(1)), n.input(1), n.optional_input(2)};
}

Expr lower_conv(Lowering& n) { return n.add("conv", convolved_inputs(n), convolution_of(n, n.input(1))); }

Expr lower_conv_transpose(Lowering& n) {
  Attributes attrs = convolution_of(n, n.input(1));
  copy_list(n, attrs, "outputPadding", "output_padding");
  Ints sizes = n.get_ints("output_shape", Ints{});
  if (!sizes.empty()) {
    // Some exporters list the batch and the channels too.
    if (sizes.size() > 2 && std::ssize(sizes) == n.input(1).rank())
      sizes.erase(sizes.begin(), sizes.begin() + 2);
    attrs.set("outputShape", sizes);
  }
  return n.add("convTranspose", convolved_inputs(n), attrs);
}

/// The sampled patches are channels, so what remains is a 1×1 convolution.
Expr lower_deform_conv(Lowering& n) {
  const Expr weights = n.input(1);
  Attributes attrs = convolution_of(n, n.input(1));
  attrs.set("groups", n.get_int("offset_group", 1)).set("kernel", weights.sizes(2).fed());
  const Expr patches = n.add("deformPatches", {n.input(0), n.input(2), n.optional_input(4)}, attrs);
  Ints flat(std::max(2, weights.rank()), 1);
  flat[0] = 0;
  flat[1] = -1;
  const Expr filters = weights.apply("reshape", {{"shape", flat}, {"zeroCopies", true}});
  return n.add("conv", {patches, filters, n.optional_input(3)}, {{"groups", n.get_int("group", 1)}});
}

Expr lower_col2im(Lowering& n) {
  return n.input().apply("col2im",
                         window_of(n).set("imageShape", n.input(1).fed()).set("kernel", n.input(2).fed()));
}

void lower_max_pool(Lowering& n) {
  n.emit("maxPool", {pooled_input(n)}, pool_of(n).set("order", n.get_bool("storage_order") ? "f" : "c"),
         n.wants(1) ? 2 : 1);
}

Expr lower_average_pool(Lowering& n) { return pooled_input(n).apply("averagePool", average_pool_of(n)); }

/// The p-norm, given a way to sum.
template <class Sum>
Expr norm_by(const Lowering& n, const Sum& sum) {
  const double p = n.get_float("p", 2);
  require(p > 0, "p is ", p, " but should be positive");
  const Expr x = n.input();
  return sum(x.widened().apply("abs").apply("powx", {{"alpha", p}}))
      .apply("powx", {{"alpha", 1 / p}})
      .cast(x.dtype());
}

Expr lower_lp_pool(Lowering& n) {
  return norm_by(n, [&](Expr powers) {
    const Expr means = powers.apply("averagePool", pool_of(n).set("divisor", "kernel"));
    return means * static_cast<double>(element_count(Shape(n.get_ints("kernel_shape"))));
  });
}

struct Statistics {
  Expr mean;
  Expr variance;
};

Statistics statistics_of_channels(Expr x) {
  const Expr planes = x.apply("reshape", {{"shape", Ints{0, 0, -1}}, {"zeroCopies", true}});
  const Attributes all_but_channels{{"axes", Ints{0, 2}}};
  const Expr mean = planes.apply("reduceMean", all_but_channels);
  return {mean, (planes - mean.unsqueeze(Ints{1})).apply("square").apply("reduceMean", all_but_channels)};
}

void lower_batch_norm(Lowering& n) {
  const Expr input = n.input();
  DType dtype = input.dtype();
  for (int i = 1; i <= 4; ++i) {
    if (n.input(i).dtype() != dtype && dtype != DType::kFloat64)
      dtype = n.input(i).dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  }
  // Without `spatial`, each position counts as a channel. A vector is a batch with one channel.
  const bool flattens = !n.get_bool("spatial", true) || (input.type().ranked && input.rank() == 1);
  const Expr x = (flattens ? input.apply("collapse", {{"axis", 1}}) : input).cast(dtype);
  const auto parameter = [&](int i) {
    return (flattens ? n.input(i).reshape(Ints{-1}) : n.input(i)).cast(dtype);
  };

  const bool trains =
      n.opset() >= 14 ? n.get_bool("training_mode") : n.wants(1) || n.wants(2) || n.wants(3) || n.wants(4);
  const Statistics used = trains ? statistics_of_channels(x) : Statistics{parameter(3), parameter(4)};
  const Expr y = n.add("batchNorm", {x, parameter(1), parameter(2), used.mean, used.variance},
                       {{"epsilon", n.get_float("epsilon", 1e-5)}});
  n.set_output(0, (flattens ? y.reshape(input.sizes().fed()) : y).cast(input.dtype()));
  if (!trains) {
    require(!n.wants(1) && !n.wants(2),
            "the running mean and variance are outputs only if training_mode is 1");
    return;
  }
  const double momentum = n.get_float("momentum", 0.9);
  for (const int i : {0, 1}) {
    const Expr current = i == 0 ? used.mean : used.variance;
    const Expr given = n.input(3 + i);
    const auto like_given = [&](Expr value) {
      return value.reshape(given.sizes().fed()).cast(given.dtype());
    };
    n.set_output(1 + i, like_given(parameter(3 + i) * momentum + current * (1 - momentum)));
    n.set_output(3 + i, like_given(current));
  }
}

Expr lower_lrn(Lowering& n) {
  Attributes attrs{{"size", n.get_int("size")}};
  for (const std::string_view name : {"alpha", "beta", "bias"}) n.copy(attrs, name);
  return n.input().apply("lrn", attrs);
}

}  // namespace

Attributes convolution_of(const Lowering& n, Expr weights) {
  const Ints kernel = n.get_ints("kernel_shape", Ints{});
  if (!kernel.empty() && weights.type().ranked && weights.rank() >= 2)
    unify(to_dims(kernel), weights.shape().slice(2, weights.rank()), "kernel_shape");
  return window_of(n).set("groups", n.get_int("group", 1));
}

Attributes average_pool_of(const Lowering& n) {
  return pool_of(n).set("divisor", n.get_bool("count_include_pad") ? "padded" : "inside");
}

Expr reduce_pixels(Expr image, std::string_view reduction) {
  return on_pixels(image, true, [&](Expr x) {
    Ints axes;
    for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
    return axes.empty() ? x : x.apply(reduction, {{"axes", axes}, {"keepDims", true}});
  });
}

void register_conv(LoweringTable& table) {
  table.add("Conv", lower_conv);
  table.add("ConvTranspose", lower_conv_transpose);
  table.add("DeformConv", lower_deform_conv);
  table.add("Col2Im", lower_col2im);
  table.add("MaxPool", lower_max_pool);
  table.add("AveragePool", lower_average_pool);
  table.add("LpPool", lower_lp_pool);
  table.add("GlobalAveragePool", [](Lowering& n) { return reduce_pixels(n.input(), "reduceMean"); });
  table.add("GlobalMaxPool", [](Lowering& n) { return reduce_pixels(n.input(), "reduceMax"); });
  table.add("GlobalLpPool",
            [](Lowering& n) { return norm_by(n, [](Expr x) { return reduce_pixels(x, "reduceSum"); }); });
  table.add("BatchNormalization", lower_batch_norm);
  table.add("LRN", lower_lrn);
}

}  // namespace weft::onnx
