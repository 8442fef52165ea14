#include "ops/core/evaluate.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/programs.h"

namespace weft::testing {
namespace {

void add_internal_samples(Samples& s) {
  const Tensor x = s.floats({2, 9, 11, 16});
  const Tensor each = s.floats({16});
  const Attribute relu = program("relu");
  for (const std::string_view method : {"direct", "winograd2", "winograd4", "depthwise"}) {
    const bool depthwise = method == "depthwise";
    const Tensor w = s.floats({16, depthwise ? 1 : 16, 3, 3});
    Attributes attrs{{"method", method}, {"groups", depthwise ? 16 : 1}};
    s.add("packFilters", {w}, attrs);
    const Tensor packed = evaluate("packFilters", {w}, attrs);
    attrs.set("weightShape", w.shape()).set("pads", Ints{1, 1, 1, 1}).set("epilogue", relu);
    s.add("packedConv", {x, packed, each, {}, depthwise ? Tensor() : s.floats(x.shape())}, attrs);
    if (!depthwise) continue;
    const Shape pointwise{16, 16, 1, 1};
    const Tensor mixing = evaluate("packFilters", {s.floats(pointwise)});
    s.add("depthwiseBlock", {x, packed, each, mixing, each, mixing, each, s.floats(x.shape())},
          attrs.set("expansionShape", pointwise)
              .set("projectionShape", pointwise)
              .set("depthwiseEpilogue", program("silu")));
  }
  s.add("overlapAdd", {x, s.floats({4})},
        {{"kernel", Ints{2, 2}}, {"strides", Ints{1, 3}}, {"epilogue", relu}});
  s.add("interleaveChannels", {x, s.floats(x.shape())});
}

}  // namespace

WEFT_SAMPLES(conv) {
  const Attributes window{{"strides", Ints{2, 1}}, {"pads", Ints{1, 0, 1, 1}}, {"dilations", Ints{1, 2}}};
  const auto with = [&](std::string_view name, const Attribute& value) {
    return Attributes(window).set(name, value);
  };
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const auto values = [&](const Shape& shape) { return s.tensor(dtype, shape); };
    const Tensor x = values({2, 6, 13, 11});
    s.add("conv", {x, values({10, 3, 3, 2}), values({10})}, with("groups", 2));
    s.add("conv", {x, values({37, 6, 3, 3})}, {{"autoPad", "sameLower"}, {"strides", Ints{2, 2}}});
    s.add("conv", {values({1, 19, 30}), values({19, 1, 4})}, {{"groups", 19}});
    s.add("conv", {values({1, 2, 4, 5, 6}), values({3, 2, 2, 3, 1})});
    s.add("convTranspose", {x, values({6, 2, 3, 2}), values({4})},
          with("groups", 2).set("outputPadding", Ints{1, 0}));
    s.add("maxPool", {x}, with("kernel", Ints{3, 2}));
    s.add("maxPool", {x}, with("kernel", Ints{2, 2}).set("ceilMode", true), 2);
    s.add("averagePool", {x}, with("kernel", Ints{3, 2}));
    s.add("averagePool", {x}, with("kernel", Ints{2, 2}).set("ceilMode", true).set("divisor", "padded"));
    const Attributes last = with("layout", "channelsLast");
    s.add("conv", {x, values({4, 11, 3, 2}), values({4})}, last);
    s.add("convTranspose", {x, values({11, 2, 3, 2}), values({2})}, last);
    for (const int outputs : {1, 2})
      s.add("maxPool", {x}, Attributes(last).set("kernel", Ints{3, 2}), outputs);
    s.add("averagePool", {x}, Attributes(last).set("kernel", Ints{3, 2}));
    s.add("batchNorm", {x, values({6}), values({6}), values({6}), s.tensor(dtype, {6}, 0.5, 2)});
    s.add("lrn", {x}, {{"size", 3}, {"alpha", 0.5}});
    s.add("col2im", {values({2, 12, 15})}, {{"imageShape", Ints{4, 7}}, {"kernel", Ints{2, 3}}});
    s.add("deformPatches", {x, values({2, 16, 12, 10}), values({2, 8, 12, 10})},
          {{"kernel", Ints{2, 2}}, {"groups", 2}});
  }
  add_internal_samples(s);
}

}  // namespace weft::testing
