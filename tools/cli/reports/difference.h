// Whether a result is the expected one.
#pragma once

#include <optional>
#include <string>

#include "ops/core/tensor/tensor.h"
#include "tools/cli/command.h"

namespace weft::cli {

/// A float may be off by relative * |expected| + absolute. The defaults are 1e-3, and 1e-5 times the largest
/// expected magnitude clamped to 1...1000; for 16-bit floats, 1e-2 and 1e-3 times that.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;

  void declare(Flags& flags);
};

struct Difference {
  std::string complaint;     ///< Empty if the two agree.
  double largest_error = 0;  ///< Of any element.
  double largest_value = 0;  ///< Of the finite expected elements.

  bool matters() const { return !complaint.empty(); }
};

/// Kinds, dtypes, shapes and all but floats must be equal. NaN matches only NaN, and an infinity only itself.
Difference find_difference(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

}  // namespace weft::cli
