#include "ops/signal/complex_fft.h"

#include <cmath>

#include "ops/core/allocator.h"
#include "ops/signal/lines.h"
#include "ops/simd/spectrum.h"

namespace weft {
namespace {

constexpr int64_t kShortestSplitLength = int64_t{1} << 17;
/// The columns that are transformed together.
constexpr int64_t kStrip = 16;

// The rows of the squarest matrix that holds a line, or n if it is best left whole.
int64_t rows_for(int64_t n) {
  if (n < kShortestSplitLength) return n;
  for (auto columns = static_cast<int64_t>(std::sqrt(n)); columns >= 2 * kStrip; --columns) {
    if (n % columns == 0) return n / columns;
  }
  return n;
}

bool needs_chirp(int64_t n, int64_t rows) {
  constexpr int64_t kMostRows = 8192;
  return n >= kShortestSplitLength && rows > kMostRows && rows / 8 > n / rows;
}

template <class Real>
Complex<Real> rounded(Complex128 value) {
  return {static_cast<Real>(value.re), static_cast<Real>(value.im)};
}

template <class Real>
std::unique_ptr<FftPlan> plan_dense(bool inverse, int64_t n, int64_t count) {
  const FftPass pass{.kind = inverse ? FftKind::kInverse : FftKind::kForward, .axis = 1, .n = n};
  return plan_fft(fft_calls(pass, kDTypeOf<Real>, {count, n}).layout);
}

// Element (i, k) is the twiddle of row k in column i·step.
template <class Real>
Tensor twiddles(int64_t count, int64_t step, int64_t rows, int64_t n, bool inverse) {
  Tensor table = Tensor::allocate(kDTypeOf<Complex<Real>>, {count, rows});
  for_each_index(table.size(), [&](int64_t i) {
    table.data<Complex<Real>>()[i] = rounded<Real>(root_of_unity(i / rows * step * (i % rows), n, inverse));
  });
  return table;
}

// Gathers up to a strip of columns, and transforms them. The results follow them in `work`.
template <class Value>
Value* transform_strip(const FftPlan& plan, Lines<const Value> columns, int64_t count, int64_t length,
                       std::byte* work, int64_t strip_bytes) {
  auto* gathered = reinterpret_cast<Value*>(work);
  copy_lines(columns, Lines<Value>{gathered, length}, count, length);
  std::fill(gathered + count * length, gathered + kStrip * length, Value{0});
  plan.execute(gathered, work + strip_bytes, work + 2 * strip_bytes);
  return reinterpret_cast<Value*>(work + strip_bytes);
}

}  // namespace

template <class Real>
ComplexFft<Real>::ComplexFft(bool inverse, int64_t n, int64_t count)
    : rows_(rows_for(n)), columns_(n / rows_) {
  if (needs_chirp(n, rows_)) {
    prepare_chirp(inverse, n);
    return;
  }
  first_ = plan_dense<Real>(inverse, rows_, columns_ == 1 ? count : kStrip);
  if (columns_ == 1) return;
  second_ = plan_dense<Real>(inverse, columns_, kStrip);
  strip_twiddles_ = twiddles<Real>(ceil_div(columns_, kStrip), kStrip, rows_, n, inverse);
  place_twiddles_ = twiddles<Real>(kStrip, 1, rows_, n, inverse);
}

template <class Real>
void ComplexFft<Real>::prepare_chirp(bool inverse, int64_t n) {
  const int64_t length = kStrip * kStrip * smooth_length(ceil_div(checked_mul(n, 2), kStrip * kStrip));
  chirp_ = Tensor::allocate(kDTypeOf<Value>, {n});
  response_ = Tensor::allocate(kDTypeOf<Value>, {length});
  const Tensor taps = Tensor::allocate(kDTypeOf<Value>, {length});
  auto* filter = taps.data<Value>();
  for_each_index(length, [&](int64_t k) { filter[k] = 0; });
  int64_t square = 0;  // Of k, modulo 2n.
  for_each_index(n, [&](int64_t k) {
    const Complex128 root = root_of_unity(square, 2 * n, inverse);
    chirp_.data<Value>()[k] = rounded<Real>(root);
    filter[k] = filter[k > 0 ? length - k : 0] =
        rounded<Real>(conj(root) * (1 / static_cast<double>(length)));
    square = (square + 2 * k + 1) % (2 * n);
  });
  padded_ = std::make_unique<ComplexFft>(false, length, 1);
  Workers caller;
  padded_->execute(filter, response_.data<Value>(), caller,
                   Tensor::allocate(DType::kUInt8, {padded_->work_bytes(1)}).bytes());
}

// The inverse transform of the convolution is a forward one between two conjugations.
template <class Real>
void ComplexFft<Real>::convolve_with_chirp(const Value* input, Value* output, Workers& workers,
                                           std::byte* work) const {
  const int64_t n = chirp_.size();
  const int64_t length = response_.size();
  auto* signal = reinterpret_cast<Value*>(work);
  Value* spectrum = signal + length;
  work += 2 * response_.byte_size();
  const auto fill = [&](Value* y, int64_t count, const auto& element) {
    workers.parallel_ranges(count, Workers::kUsualTaskWork, [&](int64_t begin, int64_t end, int) {
      for (int64_t k = begin; k < end; ++k) y[k] = element(k);
    });
  };
  fill(signal, length, [&](int64_t k) { return k < n ? input[k] * chirp_.data<Value>()[k] : Value{0}; });
  padded_->execute(signal, spectrum, workers, work);
  fill(spectrum, length, [&](int64_t k) { return conj(spectrum[k] * response_.data<Value>()[k]); });
  padded_->execute(spectrum, signal, workers, work);
  fill(output, n, [&](int64_t k) { return conj(signal[k]) * chirp_.data<Value>()[k]; });
}

template <class Real>
int64_t ComplexFft<Real>::strip_bytes() const {
  return kStrip * rows_ * static_cast<int64_t>(sizeof(Value));
}

template <class Real>
int64_t ComplexFft<Real>::work_bytes(int threads) const {
  if (padded_) return 2 * response_.byte_size() + padded_->work_bytes(threads);
  if (!splits()) return round_up(first_->work_bytes(), kAlignment);
  return threads *
         round_up(2 * strip_bytes() + std::max(first_->work_bytes(), second_->work_bytes()), kAlignment);
}

template <class Real>
void ComplexFft<Real>::execute(const Value* input, Value* output, Workers& workers, std::byte* work) const {
  if (padded_) return convolve_with_chirp(input, output, workers, work);
  if (!splits()) {
    first_->execute(input, output, work);
    return;
  }
  workers.parallel_for(ceil_div(columns_, kStrip), [&](int64_t strip, int worker) {
    transform_first(input, output, strip, work + worker * work_bytes(1));
  });
  workers.parallel_for(ceil_div(rows_, kStrip), [&](int64_t strip, int worker) {
    transform_second(output, strip, work + worker * work_bytes(1));
  });
}

// Columns of the input become rows of the output.
template <class Real>
void ComplexFft<Real>::transform_first(const Value* input, Value* output, int64_t strip,
                                       std::byte* work) const {
  const int64_t first = strip * kStrip;
  const int64_t count = std::min(kStrip, columns_ - first);
  Value* line =
      transform_strip<Value>(*first_, {input + first, 1, columns_}, count, rows_, work, strip_bytes());
  for (int64_t place = 0; place < count; ++place, line += rows_) {
    simd::multiply_complex(line, place_twiddles_.data<Value>() + place * rows_, line, rows_);
    simd::multiply_complex(line, strip_twiddles_.data<Value>() + strip * rows_,
                           output + (first + place) * rows_, rows_);
  }
}

template <class Real>
void ComplexFft<Real>::transform_second(Value* output, int64_t strip, std::byte* work) const {
  Value* first = output + strip * kStrip;
  const int64_t count = std::min(kStrip, rows_ - strip * kStrip);
  Value* lines = transform_strip<Value>(*second_, {first, 1, rows_}, count, columns_, work, strip_bytes());
  copy_lines(Lines<Value>{lines, columns_}, Lines<Value>{first, 1, rows_}, count, columns_);
}

template class ComplexFft<float>;
template class ComplexFft<double>;

}  // namespace weft
