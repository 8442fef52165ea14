// ONNX has no complex tensors here: a last axis of size 1 holds real samples, and one of size 2 complex ones.
#include "graph/import/onnx/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

Expr signal_of(Expr parts) {
  const Dim count = parts.type().ranked && parts.rank() > 0 ? parts.shape().back() : Dim::unknown();
  if (count == 1) return parts.widened().squeeze(Ints{-1});
  if (count.known()) return parts.widened().apply("asComplex");
  const Expr padded = parts.widened().apply("pad", {{"pads", Ints{0, 1}}, {"axes", Ints{-1}}});
  return padded.slice(-1, 0, 2).apply("asComplex");
}

// The axis of the signal, which lacks the input's last axis.
Attribute dft_axis(const Lowering& n) {
  const std::optional<double> given =
      n.has_input(2) ? n.input(2).number() : n.get_int("axis", n.opset() < 20 ? 1 : -2);
  if (!given) return where(n.input(2).with("less", n.input(2).scalar(0)), n.input(2) + 1.0, n.input(2)).fed();
  require(*given != -1 && *given >= -kMaxRank && *given < kMaxRank, "the axis is ", *given,
          "; expected one before the last, which holds the parts of a number");
  return static_cast<int64_t>(*given < 0 ? *given + 1 : *given);
}

Expr dft(Lowering& n) {
  const Expr x = n.input();
  Attributes attrs{{"axis", dft_axis(n)}};
  n.feed(attrs, "n", 1);
  const bool inverse = n.get_bool("inverse");
  if (!n.get_bool("onesided"))
    return signal_of(x).apply(inverse ? "ifft" : "fft", attrs).apply("asReal").cast(x.dtype());
  if (inverse) return signal_of(x).apply("irfft", attrs).unsqueeze(Ints{-1}).cast(x.dtype());
  return x.widened().squeeze(Ints{-1}).apply("rfft", attrs).apply("asReal").cast(x.dtype());
}

Expr stft(Lowering& n) {
  const Expr x = n.input();
  // PyTorch leaves out the last axis of a real signal.
  const Expr signal = x.type().ranked && x.rank() == 2 ? x.widened() : signal_of(x);
  const bool onesided = n.get_bool("onesided", true);
  const bool real = kRealTypes.contains(signal.dtype());
  Attributes attrs{{"hop", n.input(1).fed()}, {"onesided", onesided && real}};
  n.feed(attrs, "length", 3);
  Expr spectrum = n.add("stft", {signal, n.has_input(2) ? n.input(2).widened() : Expr()}, attrs);
  if (onesided && !real) spectrum = spectrum.slice(-1, 0, (spectrum.size(-1) / 2.0 + 1.0).fed());
  return spectrum.apply("asReal").cast(x.dtype());
}

// An op that makes floats, in the dtype that the node asks for, which may be an integer one.
Expr generate(const Lowering& n, std::string_view op, Attributes attrs) {
  const DType dtype = n.get_dtype("output_datatype", DType::kFloat32);
  return n.add(op, {}, attrs.set("dtype", kFloatTypes.contains(dtype) ? dtype : DType::kFloat64)).cast(dtype);
}

Expr window(const Lowering& n, const Floats& coefficients) {
  return generate(n, "window",
                  {{"length", n.input().fed()},
                   {"coefficients", coefficients},
                   {"periodic", n.get_bool("periodic", true)}});
}

Expr mel_weight_matrix(Lowering& n) {
  Attributes attrs{{"scale", "binned"}};
  int input = 0;
  for (const char* name : {"bands", "n", "sampleRate", "low", "high"})
    attrs.set(name, n.input(input++).fed());
  return generate(n, "melFilters", attrs);
}

}  // namespace

void register_signal(LoweringTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("HannWindow", [](Lowering& n) { return window(n, {0.5, 0.5}); });
  table.add("HammingWindow", [](Lowering& n) { return window(n, {25.0 / 46, 21.0 / 46}); });
  table.add("BlackmanWindow", [](Lowering& n) { return window(n, {0.42, 0.5, 0.08}); });
  table.add("MelWeightMatrix", mel_weight_matrix);
  table.rename("Det", "det");
}

}  // namespace weft::onnx
