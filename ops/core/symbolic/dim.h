#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "ops/core/tensor/shape.h"

namespace weft {

struct Polynomial;

/// What is certain of a number's sign. Later ones say more.
enum class Sign : uint8_t { kAny, kNotNegative, kPositive };

/// A size as shape inference knows it: a number, an expression such as 12 * batch * (past + new), or nothing.
/// A shape function is written once on Dims. It runs on symbols when a graph loads, and on numbers when a run
/// is planned. Arithmetic is checked.
///
/// An expression is a polynomial in canonical form, so (n + 1) - 1 is n. Its symbols are sizes, which may be
/// 0 but not negative. What a shape function claims must hold for every size at which the op succeeds.
class Dim {
 public:
  constexpr Dim(int64_t value = 0) : value_(value) {}
  explicit Dim(const Polynomial& polynomial) : value_(0), form_(reinterpret_cast<uintptr_t>(&polynomial)) {}
  static constexpr Dim unknown() {
    Dim dim;
    dim.form_ = kUnknown;
    return dim;
  }
  /// Symbols of one name but different instances are declared alike, yet may differ in a run.
  static Dim named(std::string_view name, uint64_t instance = 0);
  /// A nameless symbol, equal only to those made from the same two numbers.
  static Dim numbered(uint64_t first, uint64_t second);

  constexpr bool known() const { return form_ == kNumber; }
  constexpr bool symbolic() const { return form_ > kUnknown; }
  /// Throws NotYetKnown unless known().
  int64_t value() const {
    if (!known()) throw NotYetKnown();
    return value_;
  }
  /// Only if symbolic().
  const Polynomial& polynomial() const { return *reinterpret_cast<const Polynomial*>(form_); }
  Sign sign() const;
  /// Equal for equal Dims.
  uint64_t hash() const;

  /// Whether the two are certainly equal. Its negation means "perhaps different": use differs() to refuse.
  friend constexpr bool operator==(Dim a, Dim b) {
    return a.form_ != kUnknown && a.form_ == b.form_ && a.value_ == b.value_;
  }
  /// Whether the two are different numbers.
  friend constexpr bool differs(Dim a, Dim b) { return a.known() && b.known() && a.value_ != b.value_; }

  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  /// Rounds down. Fails on a zero divisor.
  friend Dim operator/(Dim a, Dim b);

 private:
  static constexpr uintptr_t kNumber = 0;
  static constexpr uintptr_t kUnknown = 1;

  int64_t value_;
  uintptr_t form_ = kNumber;  // One of those two, or the address of a Polynomial.
};

/// The larger of the two.
Dim larger_dim(Dim a, Dim b);
/// `size`, or `otherwise` where that is 0. Neither is negative.
Dim unless_zero(Dim size, Dim otherwise);
/// Whether a is certainly a multiple of b, and so 0 if b is.
bool is_multiple(Dim a, Dim b);

/// The number that it comes to, given the size that each symbol stands for.
int64_t evaluate(Dim dim, FunctionRef<int64_t(Dim symbol)> size_of);
/// What it would be if the axes of one name had one size, and none were empty: for showing to people.
Dim as_declared(Dim dim);
/// As "2*batch" or "past + new", or "" unless it is made of named symbols.
std::string formula_of(Dim dim);

using Dims = PerAxis<Dim>;

Dims to_dims(std::span<const int64_t> sizes);
/// Throws NotYetKnown unless every size is known.
Shape to_shape(const Dims& dims);
bool all_known(std::span<const Dim> dims);
Dim product(std::span<const Dim> dims);

/// The better known of two sizes that must be equal. If they differ: "<what> is 3 but should be 4".
Dim unify(Dim actual, Dim expected, std::string_view what);
Dims unify(const Dims& actual, const Dims& expected, std::string_view what);

/// NumPy's broadcasting of two shapes, or an error showing both.
Dims broadcast(const Dims& a, const Dims& b);

/// A number, or "?".
void append_text(std::string& text, Dim dim);
void append_text(std::string& text, const Dims& dims);

}  // namespace weft
