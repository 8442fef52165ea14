// Recursive filters. Both ops are a cascade of sections in transposed direct form II.
#include <algorithm>
#include <array>

#include "ops/core/op.h"
#include "ops/core/tensor/axis_split.h"

namespace weft {
namespace {

/// Each section has b[0..order] and then a[0..order], divided by its a[0].
template <class T>
struct Cascade {
  Cascade(KernelContext& c, int64_t section_count, int64_t section_order)
      : sections(section_count),
        order(section_order),
        coefficients(c.scratch<T>(2 * sections * (order + 1))) {}

  T* section(int64_t index) const { return coefficients + 2 * index * (order + 1); }

  /// Zeros follow a list that is too short.
  void set(int64_t index, std::span<const T> b, std::span<const T> a) const {
    for (size_t k = 0; k <= static_cast<size_t>(order); ++k) {
      section(index)[k] = k < b.size() ? b[k] / a[0] : 0;
      section(index)[order + 1 + k] = k < a.size() ? a[k] / a[0] : 0;
    }
  }

  int64_t sections;
  int64_t order;
  T* coefficients;
};

/// One sample of several lines. Each line waits for its own last result, so they advance side by side.
template <class T, int kLines>
using Abreast = std::array<T, kLines>;

/// `delays` is [section][order].
template <class T, int kLines>
Abreast<T, kLines> filter_sample(const Cascade<T>& cascade, Abreast<T, kLines> x,
                                 Abreast<T, kLines>* delays) {
  const int64_t order = cascade.order;
  for (int64_t s = 0; s < cascade.sections; ++s, delays += order) {
    const T* b = cascade.section(s);
    const T* a = b + order + 1;
    Abreast<T, kLines> y = order > 0 ? delays[0] : Abreast<T, kLines>{};
    for (int i = 0; i < kLines; ++i) y[i] += b[0] * x[i];
    for (int64_t k = 1; k <= order; ++k) {
      Abreast<T, kLines> delay = k < order ? delays[k] : Abreast<T, kLines>{};
      for (int i = 0; i < kLines; ++i) delay[i] = delay[i] + b[k] * x[i] - a[k] * y[i];
      delays[k - 1] = delay;
    }
    x = y;
  }
  return x;
}

template <class T, int kLines>
void filter_lines(KernelContext& c, const Cascade<T>& cascade, const T* initial) {
  using Sample = Abreast<T, kLines>;
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t length = c.input().dim(c.axis());
  const int64_t order = cascade.order;
  const int64_t delay_count = cascade.sections * order;
  const int64_t spacing = round_up(delay_count, 16);  // Threads share no cache line.
  auto* all_delays = c.scratch<Sample>(spacing * c.threads());
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  T* final_state = c.output_count() > 1 ? c.output(1).data<T>() : nullptr;

  const auto filter_group = [&](int64_t first, Sample* delays) {
    // Beyond the last line, a group has that line again.
    const auto line = [&](int i) { return std::min(first + i, split.lines() - 1); };
    const auto state_index = [&](int i, int64_t delay) {
      return delay / order * order * split.lines() + split.start(line(i), order) +
             delay % order * split.inner;
    };
    Abreast<int64_t, kLines> starts{};
    for (int i = 0; i < kLines; ++i) {
      starts[i] = split.start(line(i), length);
      for (int64_t k = 0; k < delay_count; ++k)
        delays[k][i] = initial != nullptr ? initial[state_index(i, k)] : 0;
    }
    for (const auto [begin, end] : Stretches(length, delay_count + 1)) {
      for (int64_t at = begin * split.inner; at < end * split.inner; at += split.inner) {
        Sample sample;
        for (int i = 0; i < kLines; ++i) sample[i] = x[starts[i] + at];
        sample = filter_sample<T, kLines>(cascade, sample, delays);
        for (int i = 0; i < kLines; ++i) y[starts[i] + at] = sample[i];
      }
    }
    for (int i = 0; i < kLines && final_state != nullptr; ++i) {
      for (int64_t k = 0; k < delay_count; ++k) final_state[state_index(i, k)] = delays[k][i];
    }
  };
  const int64_t grain = Workers::kUsualTaskWork / (length + 1) / (delay_count + 1);
  c.parallel_ranges(ceil_div(split.lines(), kLines), grain, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t group = begin; group < end; ++group)
      filter_group(group * kLines, all_delays + spacing * worker);
  });
}

template <class T>
void run_cascade(KernelContext& c, const Cascade<T>& cascade, const T* initial) {
  const bool alone = c.input().size() == c.input().dim(c.axis());
  (alone ? filter_lines<T, 1> : filter_lines<T, 4>)(c, cascade, initial);
}

template <class T>
void sosfilt(KernelContext& c) {
  const Cascade<T> cascade(c, c.input(1).dim(0), 2);
  for (int64_t s = 0; s < cascade.sections; ++s) {
    const std::span<const T> row(c.input(1).data<T>() + 6 * s, 6);
    require(row[3] != 0, "section ", s,
            " of 'sos' has a0 = 0; expected rows of b0, b1, b2, a0, a1, a2, usually with a0 = 1");
    cascade.set(s, row.first(3), row.last(3));
  }
  run_cascade(c, cascade, c.optional_data<T>(2));
}

template <class T>
void lfilter(KernelContext& c) {
  const std::span<const T> b(c.input(1).data<T>(), c.input(1).size());
  const std::span<const T> a(c.input(2).data<T>(), c.input(2).size());
  require(a[0] != 0, "input 'a' starts with 0; expected a denominator whose first coefficient is not 0");
  const Cascade<T> cascade(c, 1, std::max(std::ssize(a), std::ssize(b)) - 1);
  cascade.set(0, b, a);
  run_cascade(c, cascade, c.optional_data<T>(3));
}

BUILD_SINGLE_TEMPLATE(template void sosfilt, (KernelContext&), WEFT_REAL_TYPES);
BUILD_SINGLE_TEMPLATE(template void lfilter, (KernelContext&), WEFT_REAL_TYPES);

Dims delays_shape(const ShapeContext& c, Dim order) {
  Dims dims = c.shape();
  dims[c.axis()] = order;
  return dims;
}

void set_filter_shapes(const ShapeContext& c, int initial, const Dims& state) {
  c.set_shape(0, c.shape());
  c.set_shape(1, c.has_input(initial) ? unify(c.shape(initial), state, "the shape of 'zi'") : state);
}

void sosfilt_shapes(ShapeContext& c) {
  const Dims sos = c.shape_of_rank(1, 2);
  unify(sos[1], 6, "the number of columns of 'sos'");
  Dims state = delays_shape(c, 2);
  state.insert(0, sos[0]);
  set_filter_shapes(c, 2, state);
}

void lfilter_shapes(ShapeContext& c) {
  const Dim b = c.shape_of_rank(1, 1)[0];
  const Dim a = c.shape_of_rank(2, 1)[0];
  require(a != 0 && b != 0, "input '", a == 0 ? 'a' : 'b', "' is empty; expected at least one coefficient");
  set_filter_shapes(c, 3, delays_shape(c, larger_dim(a, b) - 1));
}

OpBuilder& declare_filter_state(OpBuilder& op) {
  return op.optional_input("zi", kT)
      .types(kT, kFloatTypes)
      .output("y", kT)
      .optional_output("zf", kT)
      .attr("axis", -1)
      .widens_halves();
}

}  // namespace

WEFT_DECLARE_OP(sosfilt) {
  declare_filter_state(op.input("x", kT).input("sos", kT))
      .doc(
          "Filters along `axis` by second-order sections, each a row b0, b1, b2, a0, a1, a2 of `sos`. The "
          "delays start as `zi`, or zeros, and end as `zf`. Those have an axis of sections, and then x's "
          "shape with 2 along `axis`.")
      .shape(sosfilt_shapes)
      .flops([](const ShapeContext& c) {
        return 9 * static_cast<double>((product(c.shape()) * c.shape(1)[0]).value());
      })
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), sosfilt, (c), WEFT_REAL_TYPES); });
}

WEFT_DECLARE_OP(lfilter) {
  declare_filter_state(op.input("x", kT).input("b", kT).input("a", kT))
      .doc(
          "Filters along `axis` by the transfer function b / a. The delays start as `zi`, or zeros, and end "
          "as `zf`. Those have x's shape, with the filter's order along `axis`.")
      .shape(lfilter_shapes)
      .flops([](const ShapeContext& c) {
        return 2 * static_cast<double>((product(c.shape()) * (c.shape(1)[0] + c.shape(2)[0])).value());
      })
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), lfilter, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
