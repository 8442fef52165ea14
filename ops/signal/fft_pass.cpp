// Lines go through a transform in groups that fit in the cache: they are gathered, transformed and scattered,
// except that a side which is already dense is used where it lies.
#include "ops/signal/fft_pass.h"

#include <vector>

#include "ops/core/loops/prefetch.h"
#include "ops/core/tensor/allocator.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/signal/complex_fft.h"
#include "ops/signal/lines.h"
#include "ops/simd/signal/spectrum.h"

namespace weft {
namespace {

constexpr int64_t kRowGroupElements = 2048;
/// Lines that run down columns go in larger groups, to use all of each cache line that they touch.
constexpr int64_t kColumnGroupLines = 16;
constexpr int64_t kColumnGroupElements = 32768;
constexpr int64_t kTaskElements = 8192;
constexpr size_t kCachedPlans = 64;

/// What is worked out once for groups of `count` lines. An even number of reals is transformed as half as
/// many complex numbers, whose spectrum is then unmixed with the help of `twiddles`.
template <class Real>
struct GroupPlan {
  GroupPlan(const FftPass& pass, int64_t lines)
      : kind(pass.kind), n(pass.n), count(lines), fft(is_inverse(kind), length(), count) {
    if (!halved()) return;
    twiddles = Tensor::allocate(kDTypeOf<Complex<Real>>, {simd::unmixing_twiddles(length())});
    for_each_index(twiddles.size(), [&](int64_t k) {
      const Complex128 root =
          root_of_unity(k, n, is_inverse(kind)) * Complex128{0, is_inverse(kind) ? 1.0 : -1.0};
      twiddles.data<Complex<Real>>()[k] = {static_cast<Real>(root.re), static_cast<Real>(root.im)};
    });
  }

  bool halved() const { return is_real(kind) && n % 2 == 0; }
  /// Of the complex transform.
  int64_t length() const { return halved() ? n / 2 : n; }

  FftKind kind;
  int64_t n;
  int64_t count;
  ComplexFft<Real> fft;
  Tensor twiddles;
};

template <class Real>
class PlanCache {
 public:
  /// Valid until the next call.
  const GroupPlan<Real>& get(const FftPass& pass, int64_t count) {
    auto found = std::find_if(plans_.begin(), plans_.end(), [&](const auto& plan) {
      return plan->kind == pass.kind && plan->n == pass.n && plan->count == count;
    });
    if (found == plans_.end()) {
      if (plans_.size() == kCachedPlans) plans_.pop_back();
      found = plans_.insert(plans_.end(), std::make_unique<GroupPlan<Real>>(pass, count));
    }
    std::rotate(plans_.begin(), found, found + 1);
    return *plans_.front();
  }

 private:
  std::vector<std::unique_ptr<GroupPlan<Real>>> plans_;  // The most recently used comes first.
};

/// The other axes of a pass, merged where both tensors allow. The last one is cut into groups.
class Groups {
 public:
  struct Axis {
    int64_t size = 1;
    int64_t input_stride = 0;
    int64_t output_stride = 0;
  };
  struct Group {
    int64_t input_offset;
    int64_t output_offset;
    int64_t count;
  };

  Groups(const FftPass& pass, const Tensor& input, const Tensor& output) {
    for (int i = 0; i < output.rank(); ++i) {
      if (i != pass.axis && output.dim(i) > 1) add({output.dim(i), input.stride(i), output.stride(i)});
    }
    int64_t most = kRowGroupElements / pass.n;
    if (input.stride(pass.axis) != 1 || output.stride(pass.axis) != 1) {
      most = std::max(most, std::min(kColumnGroupLines, kColumnGroupElements / pass.n));
    }
    per_run_ = ceil_div(run_.size, std::max<int64_t>(most, 1));
    lines_ = ceil_div(run_.size, per_run_);
  }

  const Axis& run() const { return run_; }
  /// The lines in every group but the last of a run.
  int64_t lines() const { return lines_; }
  int64_t size() const {
    int64_t groups = per_run_;
    for (const Axis& axis : outer_) groups *= axis.size;
    return groups;
  }

  Group operator[](int64_t index) const {
    const int64_t first = index % per_run_ * lines_;
    Group group{first * run_.input_stride, first * run_.output_stride, std::min(lines_, run_.size - first)};
    index /= per_run_;
    for (int i = outer_.size() - 1; i >= 0; index /= outer_[i--].size) {
      group.input_offset += index % outer_[i].size * outer_[i].input_stride;
      group.output_offset += index % outer_[i].size * outer_[i].output_stride;
    }
    return group;
  }

 private:
  void add(Axis axis) {
    if (run_.input_stride == axis.size * axis.input_stride &&
        run_.output_stride == axis.size * axis.output_stride) {
      axis.size *= run_.size;
    } else if (run_.size > 1) {
      outer_.push_back(run_);
    }
    run_ = axis;
  }

  PerAxis<Axis> outer_;
  Axis run_;
  int64_t per_run_;
  int64_t lines_;
};

/// One thread's way through one group.
template <class Real>
struct GroupTransform {
  using Value = Complex<Real>;

  void run() const {
    prefetch_lines(input, group.input_offset, run_axis.input_stride);
    prefetch_lines(output, group.output_offset, run_axis.output_stride);
    if (!plan.halved()) {
      transform_whole();
    } else if (pass.kind == FftKind::kRealForward) {
      transform_from_reals();
    } else {
      transform_to_reals();
    }
  }

  // A transform leaps about in its lines, so the processor would not fetch them ahead by itself.
  void prefetch_lines(const Tensor& tensor, int64_t offset, int64_t distance) const {
    if (tensor.stride(pass.axis) != 1 || tensor.dim(pass.axis) > kRowGroupElements) return;
    const int64_t bytes = element_size(tensor.dtype());
    for (int64_t line = 0; line < group.count; ++line)
      prefetch(tensor.bytes() + (offset + line * distance) * bytes, tensor.dim(pass.axis) * bytes);
  }

  void transform_whole() const {
    const bool mirrored = pass.kind == FftKind::kRealInverse;
    const Value* x = mirrored ? gather_and_mirror() : load<Value>(pass.n);
    const Lines<Value> target = is_real(pass.kind) ? Lines<Value>{nullptr, 0, 0} : output_lines<Value>();
    Value* y = is_usable(target, pass.n) && target.data != x ? target.data : second;
    plan.fft.execute(x, y, workers, work);
    auto* parts = reinterpret_cast<Real*>(y);
    if (pass.scale != 1) simd::scale(parts, static_cast<Real>(pass.scale), 2 * pass.n * group.count);
    if (mirrored) {
      store(Lines<Real>{parts, 2 * pass.n, 2});
    } else if (y == second) {
      store(Lines<Value>{y, pass.n});
    }
  }

  void transform_from_reals() const {
    const int64_t half = plan.length();
    plan.fft.execute(reinterpret_cast<const Value*>(load<Real>(pass.n)), second, workers, work);
    const bool direct = output_lines<Value>().stride == 1;
    const Lines<Value> y = direct ? output_lines<Value>() : Lines<Value>{first, half + 1};
    const auto scale = static_cast<Real>(pass.scale);
    for (int64_t line = 0; line < group.count; ++line) {
      const Value* z = second + line * half;
      y.line(line)[0] = (z->re + z->im) * scale;
      y.line(line)[half] = (z->re - z->im) * scale;
      simd::unmix(z, plan.twiddles.template data<Value>(), scale / 2, y.line(line), half);
    }
    if (!direct) store(y);
  }

  void transform_to_reals() const {
    const int64_t half = plan.length();
    const Value* x = load<Value>(half + 1);
    const auto scale = static_cast<Real>(pass.scale);
    for (Value* z = second; z < second + plan.count * half; z += half, x += half + 1) {
      z[0] = Value{x[0].re + x[half].re, x[0].re - x[half].re} * scale;
      simd::unmix(x, plan.twiddles.template data<Value>(), scale, z, half);
    }
    const bool direct = is_usable(output_lines<Real>(), pass.n);
    Real* y = direct ? output_lines<Real>().data : reinterpret_cast<Real*>(first);
    plan.fft.execute(second, reinterpret_cast<Value*>(y), workers, work);
    if (!direct) store(Lines<Real>{y, pass.n});
  }

  // Whole spectra from their first halves, for an odd length.
  const Value* gather_and_mirror() const {
    gather<Value>(pass.n);
    for (Value* x = first; x < first + group.count * pass.n; x += pass.n) {
      x[0].im = 0;
      for (int64_t k = 1; 2 * k < pass.n; ++k) x[pass.n - k] = conj(x[k]);
    }
    return first;
  }

  // The input as plan.count dense lines of this length.
  template <class T>
  const T* load(int64_t length) const {
    const bool ready = input.dtype() == kDTypeOf<T> && !window.defined() && input.dim(pass.axis) >= length;
    return ready && is_usable(input_lines<T>(), length) ? input_lines<T>().data : gather<T>(length);
  }

  template <class T>
  const T* gather(int64_t length) const {
    const Lines<T> x{reinterpret_cast<T*>(first), length};
    const int64_t present = std::min(input.dim(pass.axis), pass.input_length());
    if (present > 0 && input.dtype() == kDTypeOf<T>) {
      copy_windowed(input_lines<T>(), x, present);
    } else if (present > 0) {
      copy_windowed(input_lines<Real>(), x, present);
    }
    for (int64_t line = 0; line < plan.count; ++line) {
      std::fill(x.line(line) + (line < group.count ? present : 0), x.line(line + 1), T{0});
    }
    return x.data;
  }

  template <class From, class To>
  void copy_windowed(Lines<From> from, Lines<To> to, int64_t length) const {
    const Real* weights = window.data<Real>();
    if constexpr (!kIsComplex<To>) {
      if (window.defined() && from.stride == 1) {
        for (int64_t line = 0; line < group.count; ++line) {
          simd::multiply_real(from.line(line), weights, to.line(line), length);
        }
        return;
      }
    }
    copy_lines(from, to, group.count, length);
    for (int64_t line = 0; window.defined() && line < group.count; ++line) {
      for (int64_t i = 0; i < length; ++i) to.line(line)[i] = to.line(line)[i] * weights[i];
    }
  }

  template <class T>
  void store(Lines<T> y) const {
    copy_lines(y, output_lines<T>(), group.count, pass.output_length());
  }

  // Whether the plan can work on these lines where they lie.
  template <class T>
  bool is_usable(Lines<T> lines, int64_t length) const {
    return lines.stride == 1 && group.count == plan.count && (plan.count == 1 || lines.distance == length) &&
           reinterpret_cast<uintptr_t>(lines.data) % kFftAlignment == 0;
  }

  template <class T>
  Lines<const T> input_lines() const {
    return {input.data<T>() + group.input_offset, run_axis.input_stride, input.stride(pass.axis)};
  }
  template <class T>
  Lines<T> output_lines() const {
    return {output.data<T>() + group.output_offset, run_axis.output_stride, output.stride(pass.axis)};
  }

  const FftPass& pass;
  const GroupPlan<Real>& plan;
  const Tensor& input;
  const Tensor& output;
  const Tensor& window;
  Groups::Axis run_axis;
  Groups::Group group;
  Workers& workers;
  Value* first;  ///< Two buffers, each large enough for the group at any stage.
  Value* second;
  std::byte* work;
};

template <class Real>
void run_pass(KernelContext& c, const FftPass& pass, const Tensor& input, const Tensor& output,
              const Tensor& window) {
  using Value = Complex<Real>;
  const Groups groups(pass, input, output);
  const GroupPlan<Real>& plan = c.services().resource<PlanCache<Real>>().get(pass, groups.lines());
  // Threads share either each long transform or else the groups.
  Workers caller;
  Workers& outer = plan.fft.splits() || groups.size() == 1 ? caller : c.workers();
  Workers& inner = plan.fft.splits() ? c.workers() : caller;

  const int64_t buffer = round_up(plan.count * (plan.length() + 1), kAlignment);
  auto* buffers = c.scratch<Value>(2 * buffer * outer.threads());
  auto* work = c.scratch<std::byte>(plan.fft.work_bytes(inner.threads()) * outer.threads());
  outer.parallel_ranges(groups.size(), kTaskElements / buffer, [&](int64_t begin, int64_t end, int worker) {
    Value* first = buffers + 2 * buffer * worker;
    for (int64_t index = begin; index < end; ++index) {
      GroupTransform<Real>{pass,
                           plan,
                           input,
                           output,
                           window,
                           groups.run(),
                           groups[index],
                           inner,
                           first,
                           first + buffer,
                           work + plan.fft.work_bytes(inner.threads()) * worker}
          .run();
    }
  });
}

BUILD_SINGLE_TEMPLATE(template void run_pass,
                      (KernelContext&, const FftPass&, const Tensor&, const Tensor&, const Tensor&),
                      WEFT_REAL_TYPES);

}  // namespace

void run_fft_pass(KernelContext& c, const FftPass& pass, const Tensor& input, const Tensor& output,
                  const Tensor& window) {
  if (output.size() == 0) return;
  BUILD_SINGLE_SELECTOR(real_dtype(output.dtype()), run_pass, (c, pass, input, output, window),
                        WEFT_REAL_TYPES);
}

}  // namespace weft
