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

// The library allocates its own tables, and FFTW aborts if it cannot. So first see that there is room for
// them.
void require_room_for_tables(int64_t n, int64_t element_bytes) {
  if (n < kShortestSplitLength) return;
  const int64_t lines = smooth_length(n) == n ? 2 : 12;
  with_context([&] { return str("the tables of a transform of length ", n); },
               [&] { Allocator::current().allocate(checked_mul(n, lines * element_bytes)); });
}

template <class Real>
std::unique_ptr<FftPlan> plan_dense(bool inverse, int64_t n, int64_t count) {
  require_room_for_tables(n, sizeof(Complex<Real>));
  const FftPass pass{.kind = inverse ? FftKind::kInverse : FftKind::kForward, .axis = 1, .n = n};
  return plan_fft(fft_calls(pass, kDTypeOf<Real>, {count, n}).layout);
}

// Element (i, k) is the twiddle of row k in column i·step.
template <class Real>
Tensor twiddles(int64_t count, int64_t step, int64_t rows, int64_t n, bool inverse) {
  Tensor table = Tensor::allocate(kDTypeOf<Complex<Real>>, {count, rows});
  for (int64_t i = 0; i < table.size(); ++i) {
    const Complex128 root = root_of_unity(i / rows * step * (i % rows), n, inverse);
    table.data<Complex<Real>>()[i] = {static_cast<Real>(root.re), static_cast<Real>(root.im)};
  }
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
    : rows_(rows_for(n)),
      columns_(n / rows_),
      first_(plan_dense<Real>(inverse, rows_, columns_ == 1 ? count : kStrip)) {
  if (columns_ == 1) return;
  second_ = plan_dense<Real>(inverse, columns_, kStrip);
  strip_twiddles_ = twiddles<Real>(ceil_div(columns_, kStrip), kStrip, rows_, n, inverse);
  place_twiddles_ = twiddles<Real>(kStrip, 1, rows_, n, inverse);
}

template <class Real>
int64_t ComplexFft<Real>::strip_bytes() const {
  return kStrip * rows_ * static_cast<int64_t>(sizeof(Value));
}

template <class Real>
int64_t ComplexFft<Real>::work_bytes() const {
  if (!splits()) return round_up(first_->work_bytes(), kAlignment);
  return round_up(2 * strip_bytes() + std::max(first_->work_bytes(), second_->work_bytes()), kAlignment);
}

template <class Real>
void ComplexFft<Real>::execute(const Value* input, Value* output, Workers& workers, std::byte* work) const {
  if (!splits()) {
    first_->execute(input, output, work);
    return;
  }
  workers.parallel_for(ceil_div(columns_, kStrip), [&](int64_t strip, int worker) {
    transform_first(input, output, strip, work + worker * work_bytes());
  });
  workers.parallel_for(ceil_div(rows_, kStrip), [&](int64_t strip, int worker) {
    transform_second(output, strip, work + worker * work_bytes());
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
