#include <cmath>
#include <numbers>
#include <thread>

#include "ops/signal/fft_layout.h"
#include "ops/signal/fft_plan.h"
#include "tests/support/complex.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr std::array kOps = {"fft", "ifft", "rfft", "irfft"};  // In the order of FftKind.
constexpr std::array kNorms = {"backward", "ortho", "forward"};

Complex128 turn(int64_t k, int64_t n, bool inverse) {
  const double angle =
      (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

// One value of the transform, from the definition.
Complex128 naive_bin(const FftPass& pass, const Complex128* x, int64_t stride, int64_t present, int64_t k) {
  Complex128 sum = 0;
  for (int64_t j = 0; j < std::min(present, pass.input_length()); ++j) {
    const bool has_twin = pass.kind == FftKind::kRealInverse && j > 0 && 2 * j < pass.n;
    sum += x[j * stride] * turn(j * k, pass.n, is_inverse(pass.kind)) * (has_twin ? 2.0 : 1.0);
  }
  return sum * pass.scale;
}

Tensor naive_pass(const FftPass& pass, const Tensor& x) {
  const Complexes input = to_complexes(x);
  const Shape shape = pass.output_shape(x.shape());
  const int64_t inner = element_count(shape.slice(pass.axis + 1, shape.size()));
  Complexes output(element_count(shape));
  for (int64_t i = 0; i < element_count(shape); ++i) {
    const int64_t start = i / inner / pass.output_length() * x.dim(pass.axis) * inner + i % inner;
    output[i] = naive_bin(pass, x.size() > 0 ? &input[start] : nullptr, inner, x.dim(pass.axis),
                          i / inner % pass.output_length());
  }
  return from_complexes(pass.output_dtype(x.dtype()), shape, output);
}

double scale_for(FftKind kind, std::string_view norm, int64_t n) {
  if (norm == "ortho") return 1 / std::sqrt(n);
  return norm == (is_inverse(kind) ? "backward" : "forward") ? 1.0 / static_cast<double>(n) : 1;
}

DType input_dtype(FftKind kind, DType real) {
  return kind == FftKind::kRealForward ? real : complex_dtype(real);
}

void check_pass(FftKind kind, const Tensor& x, int axis, int64_t n, const char* norm = "backward") {
  const char* op = kOps.at(static_cast<size_t>(kind));
  SCOPED_TRACE(str(op, " of ", x, " axis ", axis, " n ", n, ' ', norm));
  const Attributes attrs{{"n", n}, {"axis", axis}, {"norm", norm}};
  const Tensor before = clone(x);
  const Tensor y = evaluate(op, {x}, attrs);
  EXPECT_TRUE(close(y, naive_pass({kind, axis, n, scale_for(kind, norm, n)}, x), tolerance_of(x.dtype())));
  EXPECT_TRUE(identical(evaluate(op, {x}, attrs, several_threads()), y));
  EXPECT_TRUE(identical(x, before));
}

constexpr std::array kKinds = {FftKind::kForward, FftKind::kInverse, FftKind::kRealForward,
                               FftKind::kRealInverse};

TEST(Fft, MatchesTheDefinitionOnAnyAxisLayoutAndLength) {
  Random random(1);
  for (int round = 0; round < 400; ++round) {
    const FftKind kind = kKinds.at(round % 4);
    const DType real = random.integer(0, 1) == 0 ? DType::kFloat32 : DType::kFloat64;
    Shape shape = Shape::filled(random.integer(1, 4), 0);
    for (int64_t& size : shape) size = random.integer(round % 9 == 0 ? 0 : 1, 3);
    const auto axis = static_cast<int>(random.integer(0, shape.size() - 1));
    const int64_t n = random.integer(1, 40);
    shape[axis] = round % 3 == 0 ? random.integer(0, 45) : FftPass{kind, axis, n}.input_length();
    const Tensor x = random.tensor(round % 5 == 0 ? real : input_dtype(kind, real), shape);
    check_pass(kind, random.integer(0, 1) == 0 ? x : scrambled(x, random), axis, n,
               kNorms.at(random.integer(0, 2)));
  }
}

TEST(Fft, HandlesPrimesAndManyGroups) {
  Random random(2);
  for (const FftKind kind : kKinds) {
    const DType dtype = input_dtype(kind, DType::kFloat32);
    for (const int64_t n : {64, 401, 400}) check_pass(kind, random.tensor(dtype, {n}), 0, n);
    check_pass(kind, random.tensor(dtype, {2501, 6}), 1, 6);
    check_pass(kind, random.tensor(dtype, {5, 2003}), 0, 5);
  }
}

// Long transforms are split in two. A few bins are checked by the definition, and the rest by coming back.
void check_long(FftKind kind, DType real, int64_t n) {
  SCOPED_TRACE(str(real, ' ', n));
  const Tensor x = Random(3).tensor(input_dtype(kind, real), {n});
  const Tensor y = evaluate(is_real(kind) ? "rfft" : "fft", {x}, {{"norm", "ortho"}}, several_threads());
  EXPECT_TRUE(identical(evaluate(is_real(kind) ? "rfft" : "fft", {x}, {{"norm", "ortho"}}), y));
  const Complexes input = to_complexes(x);
  for (const int64_t k : {int64_t{1}, n / 3, y.size() - 1}) {
    const Complex128 bin = naive_bin({kind, 0, n, 1 / std::sqrt(n)}, input.data(), 1, n, k);
    EXPECT_TRUE(close(y.view({}, {}, k), from_complexes(y.dtype(), {}, {bin}), tolerance_of(real)));
  }
  EXPECT_TRUE(close(evaluate(is_real(kind) ? "irfft" : "ifft", {y}, {{"n", n}, {"norm", "ortho"}}), x,
                    tolerance_of(real)));
}

TEST(Fft, SplitsLongTransforms) {
  check_long(FftKind::kForward, DType::kFloat32, 1 << 17);
  check_long(FftKind::kForward, DType::kFloat64, 135000);
  check_long(FftKind::kRealForward, DType::kFloat32, 270000);
  check_long(FftKind::kRealForward, DType::kFloat32, 177147);
}

TEST(Fft, TakesSeveralAxes) {
  Random random(4);
  const Tensor x = scrambled(random.tensor(DType::kFloat64, {3, 4, 6}), random);
  const Tensor two = naive_pass({FftKind::kForward, 2, 5}, naive_pass({FftKind::kRealForward, 0, 4}, x));
  EXPECT_TRUE(close(evaluate("rfftn", {x}, {{"axes", Ints{-1, 0}}, {"n", Ints{5, 4}}}), two, 1e-12));
  EXPECT_TRUE(close(evaluate("irfftn", {evaluate("rfftn", {x})}), x, 1e-12));

  const Tensor last = naive_pass({FftKind::kForward, 1, 4}, naive_pass({FftKind::kForward, 2, 6}, x));
  EXPECT_TRUE(close(evaluate("fftn", {x}, {{"n", Ints{4, 6}}}), last, 1e-12));
  const Tensor all = evaluate("fftn", {x}, {}, several_threads());
  EXPECT_TRUE(close(all, naive_pass({FftKind::kForward, 0, 3}, last), 1e-12));
  EXPECT_TRUE(
      close(evaluate("ifftn", {all}), from_complexes(all.dtype(), x.shape(), to_complexes(x)), 1e-12));
}

TEST(Fft, ExplainsBadLengthsAndAxes) {
  EXPECT_ERROR(evaluate("fft", {iota({4})}, {{"n", 0}}), "n = 0", "at least 1");
  EXPECT_ERROR(evaluate("irfft", {iota({1})}), "n = 0");
  EXPECT_ERROR(evaluate("rfft", {iota({4})}, {{"axis", 1}}), "axis");
  EXPECT_ERROR(evaluate("fftn", {iota({})}), "no axis");
  EXPECT_ERROR(evaluate("fftn", {iota({4})}, {{"n", Ints{2, 2}}}), "2 lengths", "expected 1");
}

TEST(Fft, LongLengthsWithAwkwardFactorsShiftAnImpulse) {
  for (const int64_t n : {65537, 66248, 37 * 2048, 41 * 43 * 47, 257 * 263}) {
    const Tensor x = Tensor::zeros(DType::kComplex128, {2, n});
    x.data<Complex128>()[1] = x.data<Complex128>()[2 * n - 3] = 1;
    const Tensor y = evaluate("fft", {x}, {}, several_threads());
    double error = 0;
    for (int64_t k = 0; k < 2 * n; ++k) {
      const double angle =
          2 * std::numbers::pi * static_cast<double>(k * (k < n ? -1 : 3) % n) / static_cast<double>(n);
      const Complex128 bin = y.data<Complex128>()[k];
      error = std::max(error, std::hypot(bin.re - std::cos(angle), bin.im - std::sin(angle)));
    }
    EXPECT_LT(error, 1e-12) << n;
  }
}

TEST(Fft, ALongPrimeLengthCountsItsTablesAgainstTheCap) {
  const auto allocator = std::make_shared<Allocator>();
  allocator->set_cap(int64_t{32} << 20);
  const Allocator::Scope scope(*allocator);
  EXPECT_ERROR(evaluate("fft", {iota({1})}, {{"n", 1000003}}), "cap");
}

TEST(FftLayout, DescribesAPassToTheLibrary) {
  for (const Shape& shape : {Shape{5, 7, 2}, Shape{2, 6, 4}, Shape{3, 4, 1}}) {
    const FftPass pass{FftKind::kForward, 1, shape[1]};
    const Tensor x = Random(5).tensor(DType::kComplex128, shape);
    const Tensor y = Tensor::zeros(x.dtype(), shape);
    const FftCalls calls = fft_calls(pass, x.dtype(), shape);
    const FftLayout& layout = calls.layout;
    const Shape lines{layout.batch, layout.n};
    for (int64_t i = 0; i < calls.count; ++i) {
      const Tensor from = x.view(lines, {layout.input_distance, layout.input_stride}, i * calls.input_step);
      copy_elements(naive_pass(pass, clone(from)),
                    y.view(lines, {layout.output_distance, layout.output_stride}, i * calls.output_step));
    }
    EXPECT_TRUE(close(y, naive_pass(pass, x), 1e-12));
  }
  EXPECT_EQ(fft_calls({FftKind::kRealForward, 1, 400}, DType::kFloat32, {30, 400}).layout,
            (FftLayout{FftKind::kRealForward, DType::kFloat32, 400, 30, 1, 400, 1, 201}));
}

TEST(Fft, PlansFromManyThreadsAtOnce) {
  const Tensor x = Random(6).floats({100});
  const auto transform = [&](int64_t n) { return evaluate("rfft", {x}, {{"n", n}}); };
  std::vector<Tensor> serial;
  for (int64_t n = 1; n <= 80; ++n) serial.push_back(transform(n));
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t n = 1; n <= 80; ++n) EXPECT_TRUE(identical(transform(n), serial[n - 1]));
    });
  }
}

TEST(Stft, IsTheTransformOfWindowedFrames) {
  Random random(7);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    const bool onesided = dtype != DType::kComplex64;
    const Tensor x = random.tensor(dtype, {2, 50});
    const Tensor window = scrambled(random.tensor(real_dtype(dtype), {11}), random);
    const Complexes samples = to_complexes(x);
    const Floats weights = to_floats(window);
    Complexes frames;
    for (int i = 0; i < 2 * 6 * 11; ++i)
      frames.push_back(samples[i / 66 * 50 + i / 11 % 6 * 7 + i % 11] * weights[i % 11]);
    for (const int64_t n : {11, 16}) {
      const Tensor expected = naive_pass({onesided ? FftKind::kRealForward : FftKind::kForward, 2, n},
                                         from_complexes(dtype, {2, 6, 11}, frames));
      const Attributes attrs{{"hop", 7}, {"n", n}, {"onesided", onesided}};
      EXPECT_TRUE(close(evaluate("stft", {x, window}, attrs), expected));
      EXPECT_TRUE(close(evaluate("stft", {scrambled(x, random), window}, attrs), expected));
    }
  }
}

TEST(Stft, CountsWholeFramesOnly) {
  const Attributes attrs{{"hop", 160}, {"length", 400}};
  EXPECT_EQ(evaluate("stft", {iota({2000})}, attrs).shape(), (Shape{11, 201}));
  EXPECT_EQ(evaluate("stft", {iota({1999})}, attrs).shape(), (Shape{10, 201}));
  EXPECT_EQ(evaluate("stft", {iota({3, 10})}, attrs).shape(), (Shape{3, 0, 201}));
  EXPECT_ERROR(evaluate("stft", {iota({10}), iota({3})}, attrs), "'window'", "3", "400");
  EXPECT_ERROR(evaluate("stft", {iota({10})}, {{"hop", 0}}), "'hop' is 0");
  EXPECT_ERROR(evaluate("stft", {iota({10})}, {{"hop", 1}, {"n", 4}}), "'n' is 4", "10");
}

TEST(Istft, UndoesStft) {
  const Tensor x = Random(8).tensor(DType::kFloat64, {2, 45});
  const Tensor window = evaluate("window", {}, {{"length", 15}, {"kind", "hamming"}, {"dtype", x.dtype()}});
  for (const Attributes& attrs : {Attributes{{"hop", 5}}, Attributes{{"hop", 3}, {"n", 32}}}) {
    EXPECT_TRUE(close(evaluate("istft", {evaluate("stft", {x, window}, attrs), window}, attrs), x, 1e-12));
  }
  const Tensor gapped = evaluate("stft", {iota({5})}, {{"hop", 3}, {"length", 2}});
  EXPECT_TRUE(close(evaluate("istft", {gapped}, {{"hop", 3}}), f32({5}, {0, 1, 0, 3, 4})));
  EXPECT_ERROR(evaluate("istft", {gapped}, {{"hop", 3}, {"length", 8}}), "bins", "2", "5");
}

TEST(Frame, IsAViewOfOverlappingFrames) {
  const Tensor x = iota({6, 2});
  const Tensor frames = evaluate("frame", {x}, {{"length", 3}, {"hop", 2}, {"axis", 0}});
  EXPECT_TRUE(identical(frames, f32({2, 3, 2}, {0, 1, 2, 3, 4, 5, 4, 5, 6, 7, 8, 9})));
  EXPECT_EQ(frames.bytes(), x.bytes());
  EXPECT_EQ(evaluate("frame", {x}, {{"length", 3}, {"hop", INT64_MAX}, {"axis", 0}}).dim(0), 1);
}

TEST(FftConvolve, MatchesTheDirectSum) {
  Random random(9);
  for (int round = 0; round < 40; ++round) {
    const DType dtype = round % 2 == 0 ? DType::kFloat32 : DType::kComplex128;
    const int64_t samples = random.integer(1, 40);
    const int64_t taps = random.integer(1, 20);
    const int64_t full = samples + taps - 1;
    const Tensor x = scrambled(random.tensor(dtype, {2, 1, samples}), random);
    const Tensor filter = random.tensor(dtype, {3, taps});
    const Complexes xs = to_complexes(x);
    const Complexes hs = to_complexes(filter);
    Complexes sums(6 * full);
    for (int64_t i = 0; i < 2 * samples; ++i) {
      for (int64_t j = 0; j < 3 * taps; ++j)
        sums[(i / samples * 3 + j / taps) * full + i % samples + j % taps] += xs[i] * hs[j];
    }
    const Tensor expected = from_complexes(dtype, {2, 3, full}, sums);
    const auto check = [&](const char* mode, int64_t first, int64_t length) {
      EXPECT_TRUE(close(evaluate("fftConvolve", {x, filter}, {{"mode", mode}}),
                        expected.view({2, 3, length}, expected.strides(), first), tolerance_of(dtype)));
    };
    check("full", 0, full);
    check("same", (taps - 1) / 2, samples);
    check("valid", std::min(samples, taps) - 1, std::abs(samples - taps) + 1);
  }
  EXPECT_EQ(evaluate("fftConvolve", {iota({0}), iota({3})}).size(), 0);
  EXPECT_ERROR(evaluate("fftConvolve", {iota({3}), iota({0})}), "'filter'", "one tap");
}

// From scipy.signal.get_window.
TEST(Window, MatchesSciPy) {
  const auto window = [](const char* kind) {
    return evaluate("window", {}, {{"length", 5}, {"kind", kind}});
  };
  const auto periodic = [](double a, double b, double c) { return f32({5}, {a, b, c, c, b}); };
  EXPECT_TRUE(close(window("hann"), periodic(0, 0.3454915, 0.9045085), 1e-6));
  EXPECT_TRUE(close(window("hamming"), periodic(0.08, 0.3978522, 0.9121478), 1e-6));
  EXPECT_TRUE(close(window("blackman"), periodic(0, 0.2007701, 0.8492299), 1e-6));
  EXPECT_TRUE(close(window("blackmanHarris"), periodic(6e-5, 0.1030115, 0.7938335), 1e-6));
  EXPECT_TRUE(close(window("flatTop"), periodic(-0.000421051, -0.06771425, 0.6068722), 1e-6));
  EXPECT_TRUE(close(window("rectangular"), periodic(1, 1, 1)));
  EXPECT_TRUE(close(
      evaluate("window", {}, {{"length", 4}, {"periodic", false}, {"coefficients", Floats{0.54, 0.46}}}),
      f32({4}, {0.08, 0.77, 0.77, 0.08})));
  EXPECT_TRUE(close(evaluate("window", {}, {{"length", 1}}), f32({1}, {1})));
  EXPECT_ERROR(evaluate("window", {}, {{"length", -1}}), "negative");
}

// From transformers.audio_utils.mel_filter_bank.
TEST(MelFilters, MatchBothScales) {
  Attributes attrs{{"bands", 2}, {"n", 8}, {"sampleRate", 8000}};
  EXPECT_TRUE(close(evaluate("melFilters", {}, Attributes(attrs).set("low", 100).set("high", 3800)),
                    f32({5, 2}, {0, 0, 0.7496772, 0.2503228, 0, 0.9138438, 0, 0.4061528, 0, 0}), 1e-6));
  EXPECT_TRUE(close(evaluate("melFilters", {}, attrs.set("scale", "slaney").set("normalize", true)),
                    f32({5, 2}, {0, 0, 8.759602e-4, 1.350958e-4, 0, 5.615371e-4, 0, 2.807686e-4, 0, 0}),
                    1e-6));
  EXPECT_ERROR(evaluate("melFilters", {}, attrs.set("low", 5000)), "5000", "4000");
}

TEST(Interp, FollowsTheTableAndHoldsItsEnds) {
  const Tensor points = f32({4}, {1, 2, 2, 4});
  const Tensor values = f32({4}, {10, 20, 30, 10});
  EXPECT_TRUE(close(evaluate("interp", {f32({2, 4}, {0, 1, 1.5, 2, 3, 4, INFINITY, NAN}), points, values}),
                    f32({2, 4}, {10, 10, 15, 30, 20, 10, 10, NAN})));
  EXPECT_TRUE(close(evaluate("interp", {f32({2}, {-5, 5}), f32({3}, {-HUGE_VAL, 0, HUGE_VAL}), iota({3})}),
                    f32({2}, {1, 1})));
  EXPECT_ERROR(evaluate("interp", {iota({1}), values, points}), "entry 3 is 10 after 30");
  EXPECT_ERROR(evaluate("interp", {iota({1}), iota({0}), iota({0})}), "empty");
}

}  // namespace
}  // namespace weft::testing
