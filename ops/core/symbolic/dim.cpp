#include "ops/core/symbolic/dim.h"

#include <algorithm>

#include "base/checked.h"
#include "ops/core/symbolic/polynomial.h"

namespace weft {
namespace {

using AtomKind = Atom::Kind;

bool either_unknown(Dim a, Dim b) { return !(a == a) || !(b == b); }  // NOLINT(misc-redundant-expression)

/// An atom of two or more operands. `operation` is what is being applied to them.
Dim compound(AtomKind kind, std::vector<Dim> operands, Sign sign, Dim (*operation)(Dim, Dim)) {
  Atom atom{.kind = kind, .operands = std::move(operands), .sign = sign};
  const auto is_declared = [](Dim operand) { return as_declared(operand) == operand; };
  if (!std::all_of(atom.operands.begin(), atom.operands.end(), is_declared)) {
    atom.declared = as_declared(atom.operands[0]);
    for (const Dim operand : std::span(atom.operands).subspan(1))
      atom.declared = operation(*atom.declared, as_declared(operand));
  }
  return dim_of(std::move(atom));
}

/// Whether `size` is a broadcast of some of `members`, unless one of those is 0.
// NOLINTNEXTLINE(misc-no-recursion): atoms are of bounded weight
bool follows_from(Dim size, const std::vector<Dim>& members) {
  const Atom* atom = atom_of(size);
  if (atom == nullptr || (atom->kind != AtomKind::kBroadcast && atom->kind != AtomKind::kUnlessZero))
    return false;
  const auto is_given = [&](Dim part) {
    return std::ranges::count(members, part) > 0 || follows_from(part, members);
  };
  return atom->kind == AtomKind::kBroadcast ? std::ranges::all_of(atom->operands, is_given)
                                            : is_given(atom->operands[0]);
}

/// A size that both broadcast to. Of two different symbols, either may turn out to be 1.
Dim broadcast_size(Dim a, Dim b) {
  if (a == 1 || a == b) return b;
  if (b == 1 || a.known()) return a;
  if (b.known()) return b;
  if (either_unknown(a, b)) return Dim::unknown();
  // As a set, so that adding a mask in every layer gives the same size each time.
  std::vector<Dim> members;
  for (const Dim size : {a, b}) {
    const Atom* atom = atom_of(size);
    const bool nested = atom != nullptr && atom->kind == AtomKind::kBroadcast;
    for (const Dim member : nested ? atom->operands : std::vector{size}) members.push_back(member);
  }
  std::sort(members.begin(), members.end(), [](Dim x, Dim y) { return x.hash() < y.hash(); });
  members.erase(std::unique(members.begin(), members.end()), members.end());
  // A 0 decides the result, so it does not matter what would stand in for one.
  std::erase_if(members, [all = members](Dim member) { return follows_from(member, all); });
  if (members.size() == 1) return members[0];
  const Sign sign = std::max(Sign::kNotNegative, std::min(a.sign(), b.sign()));
  return compound(AtomKind::kBroadcast, std::move(members), sign, broadcast_size);
}

Dim quotient_atom(Dim a, Dim b) {
  const Sign sign = std::min({a.sign(), b.sign(), Sign::kNotNegative});
  return compound(AtomKind::kQuotient, {a, b}, sign,
                  [](Dim x, Dim y) { return y == 0 ? Dim::unknown() : x / y; });
}

/// Whole multiples of the divisor leave the quotient, so that (n - 1)/2 + 1 is (n + 1)/2.
Dim divide_by_number(Dim a, int64_t divisor) {
  Terms wholes = terms_of(a);
  Terms rests = wholes;
  for (size_t i = 0; i < wholes.size(); ++i) {
    const int64_t coefficient = wholes[i].coefficient;
    wholes[i].coefficient = (Dim(coefficient) / divisor).value();
    rests[i].coefficient = coefficient % divisor + (coefficient % divisor < 0 ? divisor : 0);
  }
  const Dim rest = dim_of(std::move(rests));
  return dim_of(std::move(wholes)) + (rest.known() ? 0 : quotient_atom(rest, divisor));
}

/// The polynomial with each of its atoms replaced.
Dim with_atoms(Dim dim, FunctionRef<Dim(const Atom&)> value_of) {
  if (!dim.symbolic()) return dim;
  Dim sum = 0;
  for (const Term& term : dim.polynomial().terms) {
    Dim product = term.coefficient;
    for (const Atom* factor : term.factors) product = product * value_of(*factor);
    sum = sum + product;
  }
  return sum;
}

Dim itself(const Atom& atom) { return dim_of(Terms{{1, {&atom}}}); }

/// Empty if it holds a nameless symbol.
std::string atom_formula(const Atom& atom, bool alone) {
  if (atom.kind == AtomKind::kSymbol) return atom.name;
  std::string text;
  for (const Dim operand : atom.operands) {
    const std::string part = operand.known() ? str(operand) : formula_of(operand);
    if (part.empty()) return "";
    const bool bare = atom.kind != AtomKind::kQuotient || operand.known() || atom_of(operand) != nullptr;
    text += str(text.empty()                       ? ""
                : atom.kind == AtomKind::kQuotient ? "/"
                                                   : ", ",
                bare ? part : str('(', part, ')'));
  }
  if (atom.kind == AtomKind::kQuotient) return alone ? text : str('(', text, ')');
  return str(atom.kind == AtomKind::kMax ? "max(" : "broadcast(", text, ')');
}

}  // namespace

Dim Dim::numbered(uint64_t first, uint64_t second) { return dim_of(Atom{.hash = mix_hashes(first, second)}); }

Dim Dim::named(std::string_view name, uint64_t instance) {
  Atom atom{.name = std::string(name), .instance = instance, .hash = mix_hashes(name.size(), instance)};
  for (const char letter : name) atom.hash = mix_hashes(atom.hash, static_cast<unsigned char>(letter));
  if (instance != 0) atom.declared = named(name);
  return dim_of(std::move(atom));
}

Sign Dim::sign() const {
  if (symbolic()) return polynomial().sign;
  return !known() || value_ < 0 ? Sign::kAny : value_ == 0 ? Sign::kNotNegative : Sign::kPositive;
}

uint64_t Dim::hash() const { return symbolic() ? polynomial().hash : mix_hashes(form_, value_); }

Dim operator+(Dim a, Dim b) {
  if (a.known() && b.known()) return checked_add(a.value_, b.value_);
  if (either_unknown(a, b)) return Dim::unknown();
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return dim_of(std::move(terms));
}

Dim operator-(Dim a, Dim b) { return a.known() && b.known() ? checked_sub(a.value_, b.value_) : a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (a.known() && b.known()) return checked_mul(a.value_, b.value_);
  if (a == 0 || b == 0) return 0;
  if (either_unknown(a, b)) return Dim::unknown();
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return dim_of(multiply(terms_of(a), terms_of(b)));
}

Dim operator/(Dim a, Dim b) {
  require(!(b == 0), "a size is divided by zero");
  if (b == -1) return a * -1;
  if (a.known() && b.known())
    return a.value_ / b.value_ - (a.value_ % b.value_ != 0 && (a.value_ < 0) != (b.value_ < 0) ? 1 : 0);
  if (either_unknown(a, b)) return Dim::unknown();
  if (b.known() && b.value_ > 0) return divide_by_number(a, b.value_);
  const std::optional<Dim> exact = divide_evenly(a, b);
  return exact ? *exact : quotient_atom(a, b);
}

Dim larger_dim(Dim a, Dim b) {
  if (a.known() && b.known()) return std::max(a.value(), b.value());
  if (either_unknown(a, b)) return Dim::unknown();
  if ((a - b).sign() != Sign::kAny) return a;
  if ((b - a).sign() != Sign::kAny) return b;
  return compound(AtomKind::kMax, {a, b}, std::max(a.sign(), b.sign()), larger_dim);
}

Dim unless_zero(Dim size, Dim otherwise) {
  if (size == 0) return otherwise;
  if (size.sign() == Sign::kPositive || is_multiple(otherwise, size)) return size;
  if (either_unknown(size, otherwise)) return Dim::unknown();
  return dim_of(Atom{.kind = AtomKind::kUnlessZero,
                     .operands = {size, otherwise},
                     .sign = std::max(Sign::kNotNegative, otherwise.sign()),
                     .declared = as_declared(size)});
}

bool is_multiple(Dim a, Dim b) {
  return a == 0 || a == b || (!either_unknown(a, b) && !(b == 0) && divide_evenly(a, b).has_value());
}

int64_t evaluate(Dim dim, FunctionRef<int64_t(Dim symbol)> size_of) {
  const auto value_of = [&](const Atom& atom) -> Dim {
    if (atom.kind == AtomKind::kSymbol) return size_of(itself(atom));
    Dim result = evaluate(atom.operands[0], size_of);
    for (const Dim operand : std::span(atom.operands).subspan(1)) {
      const Dim next = evaluate(operand, size_of);
      result = atom.kind == AtomKind::kQuotient    ? result / next
               : atom.kind == AtomKind::kMax       ? larger_dim(result, next)
               : atom.kind == AtomKind::kBroadcast ? broadcast_size(result, next)
                                                   : unless_zero(result, next);
    }
    return result;
  };
  return with_atoms(dim, value_of).value();
}

Dim as_declared(Dim dim) {
  return with_atoms(dim, [](const Atom& atom) { return atom.declared ? *atom.declared : itself(atom); });
}

std::string formula_of(Dim dim) {
  if (!dim.symbolic()) return "";
  std::string text;
  for (const Term& term : dim.polynomial().terms) {
    std::string product = str(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
    if (product == "1" && !term.factors.empty()) product.clear();
    const bool alone = term.coefficient == 1 && term.factors.size() == 1;
    for (const Atom* factor : term.factors) {
      const std::string part = atom_formula(*factor, alone);
      if (part.empty()) return "";
      product += str(product.empty() ? "" : "*", part);
    }
    text += str(term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + "), product);
  }
  return text;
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
  if (!actual.symbolic() || !expected.symbolic())
    return actual.known() || either_unknown(expected, 0) ? actual : expected;
  // Always the earliest of its name, or each layer's cache would bring in a batch size of its own.
  const auto instance = [](Dim dim) { return atom_of(dim) != nullptr ? atom_of(dim)->instance : 0; };
  return instance(expected) < instance(actual) && as_declared(expected) == as_declared(actual) ? expected
                                                                                               : actual;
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
    size = broadcast_size(size, other);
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
