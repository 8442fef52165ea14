#pragma once

#include "ops/core/attribute.h"

namespace weft::functor {

/// A numeric attribute, as a functor carries it to a CPU loop or a CUDA kernel.
class Parameter {
 public:
  explicit Parameter(const Attribute& attribute)
      : value_(attribute.as_complex()), whole_(attribute.type() == AttrType::kInt ? attribute.as_int() : 0) {
    if (attribute.type() != AttrType::kInt && value_.re >= -0x1p63 && value_.re < 0x1p63) {
      whole_ = static_cast<int64_t>(value_.re);
    }
  }

  bool is_real() const { return value_.im == 0; }
  bool is_whole() const { return is_real() && static_cast<double>(whole_) == value_.re; }

  template <class T>
  WEFT_HOST_DEVICE T as() const {
    if constexpr (kIsComplex<T>) {
      return {static_cast<RealOf<T>>(value_.re), static_cast<RealOf<T>>(value_.im)};
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(whole_);
    } else {
      return static_cast<T>(value_.re);
    }
  }

 private:
  Complex128 value_;
  int64_t whole_;
};

/// The base of functors that have the attribute `alpha`.
struct WithAlpha {
  explicit WithAlpha(const Attributes& attrs) : alpha(attrs.at("alpha")) {}

  Parameter alpha;
};

/// The functor of one node.
template <class Functor>
Functor make([[maybe_unused]] const Attributes& attrs) {
  if constexpr (std::is_empty_v<Functor>) {
    return {};
  } else {
    return Functor(attrs);
  }
}

}  // namespace weft::functor
