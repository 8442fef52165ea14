#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "ops/core/tensor/scalars.h"

namespace weft {

/// These numbers are those of the C API and never change.
enum class DType : uint8_t {
  kUndefined,
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  // Storage formats with no arithmetic of their own: they are moved, cast and quantised.
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0,
  // Narrower than a byte. Such tensors are always dense, with the first element in a byte's lowest bits.
  kFloat4E2M1,
  kInt4,
  kUInt4,
  kInt2,
  kUInt2,
  kString,  ///< Each element is a `const char*`: see ops/core/strings.h.
};
constexpr int kDTypeCount = static_cast<int>(DType::kString) + 1;

/// NumPy's name, or that of the ml_dtypes package.
std::string_view dtype_name(DType dtype);
/// The inverse of dtype_name. Fails with a suggestion.
DType parse_dtype(std::string_view name);
void append_text(std::string& text, DType dtype);

int element_bits(DType dtype);
/// In bytes; 0 for dtypes narrower than a byte.
inline int64_t element_size(DType dtype) { return element_bits(dtype) / 8; }
/// The bytes that `count` dense elements take. Checked.
int64_t byte_size(DType dtype, int64_t count);

/// The member of WEFT_STORAGE_TYPES that has the same size: data movement needs one kernel per size.
DType storage_dtype(DType dtype);
/// complex64 gives float32 and complex128 float64; others stay.
DType real_dtype(DType dtype);
/// float64 and complex128 give complex128; others complex64.
DType complex_dtype(DType dtype);

template <class T>
inline constexpr DType kDTypeOf = DType::kUndefined;
#define WEFT_DTYPE_OF(Type, dtype) \
  template <>                      \
  inline constexpr DType kDTypeOf<Type> = DType::dtype
WEFT_DTYPE_OF(bool, kBool);
WEFT_DTYPE_OF(int8_t, kInt8);
WEFT_DTYPE_OF(int16_t, kInt16);
WEFT_DTYPE_OF(int32_t, kInt32);
WEFT_DTYPE_OF(int64_t, kInt64);
WEFT_DTYPE_OF(uint8_t, kUInt8);
WEFT_DTYPE_OF(uint16_t, kUInt16);
WEFT_DTYPE_OF(uint32_t, kUInt32);
WEFT_DTYPE_OF(uint64_t, kUInt64);
WEFT_DTYPE_OF(Float16, kFloat16);
WEFT_DTYPE_OF(BFloat16, kBFloat16);
WEFT_DTYPE_OF(float, kFloat32);
WEFT_DTYPE_OF(double, kFloat64);
WEFT_DTYPE_OF(Complex64, kComplex64);
WEFT_DTYPE_OF(Complex128, kComplex128);
#undef WEFT_DTYPE_OF

/// A set of dtypes. ops/core/tensor/type_lists.h names the usual ones.
class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) mask_ |= bit(dtype);
  }

  constexpr bool contains(DType dtype) const { return (mask_ & bit(dtype)) != 0; }
  constexpr bool empty() const { return mask_ == 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.mask_ |= mask_;
    return other;
  }
  constexpr bool operator==(const TypeSet&) const = default;

 private:
  static constexpr uint32_t bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

  uint32_t mask_ = 0;
};

/// As "float32, float64".
void append_text(std::string& text, TypeSet types);

}  // namespace weft
