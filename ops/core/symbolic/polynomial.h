// The canonical form behind a symbolic Dim. Only dim.cpp and this file's source need it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ops/core/symbolic/dim.h"

namespace weft {

/// A factor that arithmetic cannot take apart.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kQuotient, kMax, kBroadcast, kUnlessZero };

  Kind kind = Kind::kSymbol;
  std::string name;  ///< Of a symbol, if it has one.
  uint64_t instance = 0;
  std::vector<Dim> operands;
  /// Tells it from every other atom, in any process.
  uint64_t hash = 0;
  Sign sign = Sign::kNotNegative;
  /// The atoms that its text would show.
  int weight = 1;
  /// See as_declared(). Absent if that is the atom itself.
  std::optional<Dim> declared;
};

struct Term {
  int64_t coefficient;
  std::vector<const Atom*> factors;  ///< Sorted by hash. A constant has none.
};

using Terms = std::vector<Term>;

/// Lives as long as the process, and only once: equal polynomials have one address.
struct Polynomial {
  Terms terms;  ///< The highest degree first, and none is zero.
  uint64_t hash;
  Sign sign;
  int weight;
};

uint64_t mix_hashes(uint64_t a, uint64_t b);

/// The atom as a Dim. One that has grown too large to be worth following becomes a nameless symbol.
Dim dim_of(Atom atom);
/// The sum of terms in any order.
Dim dim_of(Terms terms);
/// Of a Dim that is known or symbolic.
Terms terms_of(Dim dim);
/// Null unless the Dim is just one atom.
const Atom* atom_of(Dim dim);

Terms multiply(const Terms& a, const Terms& b);
/// The polynomial that gives `a` when it is multiplied by `b`, if there is one.
std::optional<Dim> divide_evenly(Dim a, Dim b);

}  // namespace weft
