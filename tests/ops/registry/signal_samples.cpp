#include "base/text.h"
#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(signal) {
  for (const DType real : {DType::kFloat32, DType::kFloat64}) {
    const Tensor x = s.tensor(real, {3, 5, 14});
    const Tensor z = s.tensor(complex_dtype(real), {3, 5, 14});
    for (const char* op : {"fft", "ifft", "rfft", "irfft"}) {
      const Tensor& input = op == std::string_view("rfft") ? x : z;
      s.add(op, {input});
      s.add(op, {input}, {{"axis", 1}, {"n", 11}, {"norm", "ortho"}});
      s.add(str(op, 'n'), {input});
      s.add(str(op, 'n'), {input}, {{"axes", Ints{2, 0}}, {"n", Ints{9, 4}}, {"norm", "forward"}});
    }
    s.add("fft", {x}, {{"axis", 0}});
    s.add("stft", {s.tensor(real, {2, 9001}), s.tensor(real, {50})}, {{"hop", 21}, {"n", 64}});
    s.add("stft", {z}, {{"hop", 2}, {"length", 5}, {"onesided", false}});
    s.add("istft", {z, s.tensor(real, {26}, 0.5, 1)}, {{"hop", 7}});
    s.add("fftConvolve", {x, s.tensor(real, {5, 3})});
    s.add("fftConvolve", {z, s.tensor(z.dtype(), {4})}, {{"mode", "valid"}});
    for (const char* op : {"dct", "idct"}) {
      s.add(op, {x});
      for (const int type : {1, 3, 4})
        s.add(op, {x}, {{"type", type}, {"axis", 1}, {"n", 7}, {"norm", "ortho"}});
    }
    s.add("resamplePoly", {s.tensor(real, {2, 9001})}, {{"up", 3}, {"down", 2}});
    s.add("resamplePoly", {x, s.tensor(real, {8})}, {{"down", 3}, {"axis", 1}});
    const Tensor sections = s.tensor(real, {2, 6}, 0.9, 1);
    s.add("sosfilt", {s.tensor(real, {2001, 9}), sections});
    s.add("sosfilt", {x, sections, s.tensor(real, {2, 3, 2, 14})}, {{"axis", 1}}, 2);
    s.add("lfilter", {x, s.tensor(real, {4}), s.tensor(real, {2}, 0.9, 1), s.tensor(real, {3, 5, 3})}, {}, 2);
    s.add("asReal", {z});
    s.add("asComplex", {s.tensor(real, {3, 5, 2})});
  }
  s.add("rfft", {s.floats({91, 400})});
  s.add("frame", {s.floats({3, 17, 2})}, {{"length", 5}, {"hop", 3}, {"axis", 1}});
  s.add("window", {}, {{"length", 99}, {"kind", "blackman"}});
  s.add("melFilters", {}, {{"bands", 7}, {"n", 50}, {"sampleRate", 16000}, {"scale", "slaney"}});
  s.add("interp", {s.floats({5, 7}), f32({3}, {-0.5, 0, 0.7}), s.floats({3})});
}

}  // namespace weft::testing
