// What passes make of static 8-bit quantisation: pointwise ops, which fuse and go through any layout.
#include "ops/quant/per_tensor.h"

#include <algorithm>

#include "ops/simd/integer/quantize.h"

namespace weft {
namespace {

/// An input that repeats is converted once.
template <class Out, class Convert>
void convert_run(const Run& run, const Convert& convert) {
  convert(run.steps[1] != 0 ? run.count : 1);
  if (run.steps[1] == 0) std::fill_n(run.output<Out>(), run.count, *run.output<Out>());
}

void quantize_run(const Run& run, const void* parameters) {
  const auto& q = *static_cast<const PerTensor*>(parameters);
  convert_run<uint8_t>(run, [&](int64_t count) {
    simd::quantize(run.input<float>().data, q.scale, static_cast<float>(q.zero_point), q.is_signed(),
                   run.output<uint8_t>(), count);
  });
}

void dequantize_run(const Run& run, const void* parameters) {
  const auto& q = *static_cast<const PerTensor*>(parameters);
  convert_run<float>(run, [&](int64_t count) {
    simd::dequantize(run.input<uint8_t>().data, q.is_signed(), q.scale, static_cast<float>(q.zero_point),
                     run.output<float>(), count);
  });
}

template <ElementLoop::Function kRun>
OpBuilder& declare_per_tensor(OpBuilder& op) {
  return op.internal()
      .types(kT, kByteTypes)
      .required_attr("codes", AttrType::kDType)
      .required_attr("scale", AttrType::kFloat)
      .required_attr("zeroPoint", AttrType::kInt)
      .pointwise([](const LoopRequest& request) {
        const int64_t zero_point = request.attrs.get_int("zeroPoint");
        require(zero_point >= -128 && zero_point <= 255, "attribute 'zeroPoint' is ", zero_point,
                "; expected a byte");
        return ElementLoop(kRun).with(PerTensor::of(request.attrs));
      });
}

struct Table {
  explicit Table(const KernelContext& c) {
    std::ranges::transform(c.attrs().get_ints("table"), bytes.begin(),
                           [](int64_t entry) { return static_cast<uint8_t>(entry); });
  }

  std::array<uint8_t, 256> bytes{};
};

void look_up(KernelContext& c, const Table& table) {
  constexpr int64_t kGrain = 65536;
  c.parallel_ranges(c.input().size(), kGrain, [&](int64_t first, int64_t last, int /*worker*/) {
    simd::look_up(table.bytes, c.input().data<uint8_t>() + first, c.output().data<uint8_t>() + first,
                  last - first);
  });
}

}  // namespace

WEFT_DECLARE_OP(quantizePerTensor) {
  declare_per_tensor<quantize_run>(op)
      .doc("`quantize` to bytes of the dtype `codes`.")
      .input("x", DType::kFloat32)
      .output("y", from_attr("codes", kT));
}

WEFT_DECLARE_OP(dequantizePerTensor) {
  declare_per_tensor<dequantize_run>(op)
      .doc("`dequantize` from bytes of the dtype `codes`.")
      .input("x", kT)
      .output("y", DType::kFloat32);
}

WEFT_DECLARE_OP(lookUp) {
  op.doc("Any function from bytes to bytes: the entry of `table` that the bits of x number.")
      .internal()
      .types(kT, kByteTypes)
      .types(kU, kByteTypes)
      .input("x", kT)
      .output("y", from_attr("dtype", kU))
      .required_attr("dtype", AttrType::kDType)
      .required_attr("table", AttrType::kInts)
      .shape([](ShapeContext& c) {
        unify(std::ssize(c.attrs().get_ints("table")), 256, "the length of the table");
        return c.shape();
      })
      .pointwise()
      .in_place()
      .cpu<Table, look_up>();
}

}  // namespace weft
