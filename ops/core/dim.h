#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ops/core/error.h"
#include "ops/core/shape.h"

namespace weft {

/// A size as shape inference knows it: a number, a symbolic expression such as 12 * batch * length, or
/// nothing. A shape function is written once on Dims. It runs on symbols when a graph loads, and on numbers
/// when a run is planned. Arithmetic is checked.
///
/// A Dim is a factor times a symbol. Symbols are odd 64-bit hashes, so that products of symbols commute and
/// can be divided exactly, modulo 2^64. The symbol 1 makes a plain number, and 0 absorbs everything: unknown.
class Dim {
 public:
  constexpr Dim(int64_t value = 0) : factor_(value) {}
  static constexpr Dim unknown() { return {1, 0}; }
  static Dim named(std::string_view name);
  /// A symbol equal only to those made from the same two numbers.
  static Dim numbered(uint64_t first, uint64_t second);

  constexpr bool known() const { return symbol_ == 1; }
  constexpr bool symbolic() const { return symbol_ > 1; }
  /// Throws NotYetKnown unless known().
  int64_t value() const {
    if (!known()) throw NotYetKnown();
    return factor_;
  }

  /// Whether the two are certainly equal. Its negation means "perhaps different": use differs() to refuse.
  friend constexpr bool operator==(Dim a, Dim b) {
    return a.symbol_ != 0 && a.symbol_ == b.symbol_ && a.factor_ == b.factor_;
  }
  /// Whether the two are certainly different.
  friend constexpr bool differs(Dim a, Dim b) { return a.known() && b.known() && a.factor_ != b.factor_; }

  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  /// Rounds down. Fails on a zero divisor.
  friend Dim operator/(Dim a, Dim b);
  /// The quotient, where the caller knows that there is no remainder.
  friend Dim exact_quotient(Dim a, Dim b);

 private:
  constexpr Dim(int64_t factor, uint64_t symbol) : factor_(factor), symbol_(factor == 0 ? 1 : symbol) {}
  uint64_t hash() const;

  int64_t factor_;
  uint64_t symbol_ = 1;
};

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
