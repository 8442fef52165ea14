#include "ops/core/dim.h"

#include <algorithm>

#include "ops/core/checked.h"

namespace weft {
namespace {

// SplitMix64's finaliser.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31U;
}

uint64_t mix(uint64_t a, uint64_t b) { return scramble(scramble(a + 0x9e3779b97f4a7c15ULL) + b); }

// Modulo 2^64, by Newton's method: each step doubles the number of right bits.
uint64_t inverse(uint64_t odd) {
  uint64_t result = odd;
  for (int step = 0; step < 5; ++step) result *= 2 - odd * result;
  return result;
}

}  // namespace

Dim Dim::numbered(uint64_t first, uint64_t second) { return {1, mix(first, second) | 1U}; }

Dim Dim::named(std::string_view name) {
  uint64_t hash = 0;
  for (const char letter : name) hash = mix(hash, static_cast<unsigned char>(letter));
  return numbered(hash, name.size());
}

uint64_t Dim::hash() const { return mix(symbol_, static_cast<uint64_t>(factor_)); }

Dim operator+(Dim a, Dim b) {
  if (a.symbol_ == 0 || b.symbol_ == 0) return Dim::unknown();
  if (a == 0 || b == 0) return a == 0 ? b : a;
  if (a.symbol_ == b.symbol_) return {checked_add(a.factor_, b.factor_), a.symbol_};
  return Dim::numbered(a.hash() + b.hash(), '+');
}

Dim operator-(Dim a, Dim b) {
  return a.known() && b.known() ? checked_sub(a.factor_, b.factor_) : a + b * -1;
}

Dim operator*(Dim a, Dim b) { return {checked_mul(a.factor_, b.factor_), a.symbol_ * b.symbol_}; }

Dim operator/(Dim a, Dim b) {
  require(!(b == 0), "a size is divided by zero");
  if (a.symbol_ == 0 || b.symbol_ == 0) return Dim::unknown();
  if (b == -1) return a * -1;
  if (!b.known()) return Dim::numbered(a.hash(), b.hash());
  if (a.factor_ % b.factor_ == 0) return {a.factor_ / b.factor_, a.symbol_};
  if (!a.known()) return Dim::numbered(a.hash(), b.hash());
  return a.factor_ / b.factor_ - ((a.factor_ < 0) != (b.factor_ < 0) ? 1 : 0);
}

Dim exact_quotient(Dim a, Dim b) {
  if (!b.symbolic() || !a.symbolic() || b.factor_ < 0 || a.factor_ % b.factor_ != 0) return a / b;
  return {a.factor_ / b.factor_, a.symbol_ * inverse(b.symbol_)};
}

Dims to_dims(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

Shape to_shape(const Dims& dims) {
  Shape shape;
  for (const Dim dim : dims) shape.push_back(dim.value());
  return shape;
}

bool all_known(std::span<const Dim> dims) {
  return std::all_of(dims.begin(), dims.end(), [](Dim dim) { return dim.known(); });
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim dim : dims) result = result * dim;
  return result;
}

Dim unify(Dim actual, Dim expected, std::string_view what) {
  require(!differs(actual, expected), what, " is ", actual, " but should be ", expected);
  return actual.known() || (actual.symbolic() && !expected.known()) ? actual : expected;
}

Dims unify(const Dims& actual, const Dims& expected, std::string_view what) {
  bool fits = actual.size() == expected.size();
  for (int axis = 0; fits && axis < actual.size(); ++axis) fits = !differs(actual[axis], expected[axis]);
  require(fits, what, " is ", actual, " but should be ", expected);
  Dims result;
  for (int axis = 0; axis < actual.size(); ++axis)
    result.push_back(unify(actual[axis], expected[axis], what));
  return result;
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  const int added = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    Dim& size = result[added + axis];
    const Dim other = shorter[axis];
    if (other == 1 || other == size) continue;
    require(size == 1 || !differs(size, other), "the shapes ", a, " and ", b, " do not broadcast");
    // Of two different symbols either may turn out to be 1.
    if (size == 1 || other.known()) {
      size = other;
    } else if (!size.known()) {
      size = Dim::unknown();
    }
  }
  return result;
}

void append_text(std::string& text, Dim dim) { text += dim.known() ? str(dim.value()) : "?"; }

void append_text(std::string& text, const Dims& dims) {
  text += '[';
  for (int axis = 0; axis < dims.size(); ++axis) text += str(axis > 0 ? ", " : "", dims[axis]);
  text += ']';
}

}  // namespace weft
