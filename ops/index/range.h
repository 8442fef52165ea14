#pragma once

#include "ops/core/attribute.h"
#include "ops/core/tensor/scalars.h"

namespace weft {

/// The elements of a `range`, on any device.
template <class T>
class Progression {
 public:
  explicit Progression(const Attributes& attrs)
      : start_(number(attrs, "start")), step_(number(attrs, "step")) {}

  WEFT_HOST_DEVICE T operator[](int64_t i) const {
    return static_cast<T>(static_cast<Widened<T>>(start_ + static_cast<Number>(i) * step_));
  }

 private:
  using Number = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

  static Number number(const Attributes& attrs, std::string_view name) {
    if constexpr (std::is_integral_v<T>) {
      return attrs.get_int(name);
    } else {
      return attrs.get_float(name);
    }
  }

  Number start_;
  Number step_;
};

}  // namespace weft
