#include "ops/signal/complex_fft.h"

#include <cmath>

#include "ops/core/tensor/allocator.h"
#include "ops/signal/lines.h"
#include "ops/simd/signal/spectrum.h"

namespace weft {
namespace {

/// The columns that are transformed together.
constexpr int64_t kStrip = 16;

// The rows of the squarest matrix that holds a line, or n if it is best left whole.
int64_t rows_for(int64_t n) {
  if (n <= kLongestPlan) return n;
  for (auto columns = static_cast<int64_t>(std::sqrt(n)); columns >= 2 * kStrip; --columns) {
    if (n % columns == 0) return n / columns;
  }
  return n;
}

bool needs_chirp(int64_t n, int64_t rows) {
  constexpr int64_t kMostRows = 8192;
  if (n > kLongestPlan) return rows > kMostRows && rows / 8 > n / rows;
  for (int64_t factor = 2; factor <= largest_radix(); ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n > 1;
}

template <class Real>
Complex<Real> rounded(Complex128 value) {
  return {static_cast<Real>(value.re), static_cast<Real>(value.im)};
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
template <class Real, class Value = Complex<Real>>
Value* transform_strip(const ComplexFft<Real>& fft, Lines<const Value> columns, int64_t count, int64_t length,
                       std::byte* work, int64_t strip_bytes) {
  auto* gathered = reinterpret_cast<Value*>(work);
  copy_lines(columns, Lines<Value>{gathered, length}, count, length);
  std::fill(gathered + count * length, gathered + kStrip * length, Value{0});
  auto* results = reinterpret_cast<Value*>(work + strip_bytes);
  Workers caller;
  fft.execute(gathered, results, caller, work + 2 * strip_bytes);
  return results;
}

}  // namespace

template <class Real>
ComplexFft<Real>::ComplexFft(bool inverse, int64_t n, int64_t count)
    : count_(count), rows_(rows_for(n)), columns_(n / rows_) {
  if (needs_chirp(n, rows_)) {
    prepare_chirp(inverse, n);
    return;
  }
  if (columns_ == 1) {
    whole_ = plan_fft(kDTypeOf<Real>, inverse, n, count);
    return;
  }
  first_ = std::make_unique<ComplexFft>(inverse, rows_, kStrip);
  second_ = std::make_unique<ComplexFft>(inverse, columns_, kStrip);
  strip_twiddles_ = twiddles<Real>(ceil_div(columns_, kStrip), kStrip, rows_, n, inverse);
  place_twiddles_ = twiddles<Real>(kStrip, 1, rows_, n, inverse);
}

template <class Real>
void ComplexFft<Real>::prepare_chirp(bool inverse, int64_t n) {
  rows_ = n;
  columns_ = 1;
  const int64_t unit = n > kLongestPlan / 2 ? kStrip * kStrip : kStrip;
  const int64_t length = unit * smooth_length(ceil_div(checked_mul(n, 2), unit));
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
  first_ = std::make_unique<ComplexFft>(false, length, 1);
  second_ = std::make_unique<ComplexFft>(true, length, 1);
  Workers caller;
  first_->execute(filter, response_.data<Value>(), caller,
                  Tensor::allocate(DType::kUInt8, {first_->work_bytes(1)}).bytes());
}

template <class Real>
void ComplexFft<Real>::convolve_with_chirp(const Value* input, Value* output, Workers& workers,
                                           std::byte* work) const {
  auto* signal = reinterpret_cast<Value*>(work);
  Value* spectrum = signal + response_.size();
  work += 2 * response_.byte_size();
  // y is zero beyond the factors. Fixed blocks round alike on any number of threads.
  const auto multiply = [&](const Value* x, const Tensor& factors, Value* y, int64_t length) {
    constexpr int64_t kBlock = Workers::kUsualTaskWork;
    workers.parallel_for(ceil_div(length, kBlock), [&](int64_t block, int /*worker*/) {
      const int64_t begin = block * kBlock;
      const int64_t end = std::min(length, begin + kBlock);
      const int64_t count = std::clamp(factors.size(), begin, end) - begin;
      if (count > 0) simd::multiply_complex(x + begin, factors.data<Value>() + begin, y + begin, count);
      std::fill(y + begin + count, y + end, Value{0});
    });
  };
  multiply(input, chirp_, signal, response_.size());
  first_->execute(signal, spectrum, workers, work);
  multiply(spectrum, response_, spectrum, response_.size());
  second_->execute(spectrum, signal, workers, work);
  multiply(signal, chirp_, output, chirp_.size());
}

template <class Real>
int64_t ComplexFft<Real>::strip_bytes() const {
  return kStrip * rows_ * static_cast<int64_t>(sizeof(Value));
}

template <class Real>
int64_t ComplexFft<Real>::work_bytes(int threads) const {
  if (whole_) return 0;
  if (chirp_.defined()) return 2 * response_.byte_size() + first_->work_bytes(threads);
  return threads * (2 * strip_bytes() + std::max(first_->work_bytes(1), second_->work_bytes(1)));
}

template <class Real>
void ComplexFft<Real>::execute(const Value* input, Value* output, Workers& workers, std::byte* work) const {
  if (whole_) return whole_->execute(input, output);
  for (int64_t line = 0; line < count_; ++line, input += rows_ * columns_, output += rows_ * columns_) {
    if (chirp_.defined()) {
      convolve_with_chirp(input, output, workers, work);
      continue;
    }
    workers.parallel_for(ceil_div(columns_, kStrip), [&](int64_t strip, int worker) {
      transform_first(input, output, strip, work + worker * work_bytes(1));
    });
    workers.parallel_for(ceil_div(rows_, kStrip), [&](int64_t strip, int worker) {
      transform_second(output, strip, work + worker * work_bytes(1));
    });
  }
}

// Columns of the input become rows of the output.
template <class Real>
void ComplexFft<Real>::transform_first(const Value* input, Value* output, int64_t strip,
                                       std::byte* work) const {
  const int64_t first = strip * kStrip;
  const int64_t count = std::min(kStrip, columns_ - first);
  Value* line =
      transform_strip<Real, Value>(*first_, {input + first, 1, columns_}, count, rows_, work, strip_bytes());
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
  Value* lines =
      transform_strip<Real, Value>(*second_, {first, 1, rows_}, count, columns_, work, strip_bytes());
  copy_lines(Lines<Value>{lines, columns_}, Lines<Value>{first, 1, rows_}, count, columns_);
}

template class ComplexFft<float>;
template class ComplexFft<double>;

}  // namespace weft
