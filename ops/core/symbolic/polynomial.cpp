#include "ops/core/symbolic/polynomial.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "base/checked.h"
#include "os/fork.h"

namespace weft {
namespace {

// These keep the arithmetic on a long chain of nodes linear in its length.
constexpr int kHeaviestAtom = 32;
constexpr int kHeaviestPolynomial = 128;

/// Every atom and polynomial so far, by hash.
class Interned {
 public:
  static Interned& instance() {
    return made_once([] { return Interned(); });
  }

  const Atom* add(Atom&& atom) {
    const Mutex::Lock lock(mutex_);
    return &atoms_.try_emplace(atom.hash, std::move(atom)).first->second;
  }

  const Polynomial* add(Polynomial&& polynomial) {
    const Mutex::Lock lock(mutex_);
    return &polynomials_.try_emplace(polynomial.hash, std::move(polynomial)).first->second;
  }

 private:
  Mutex mutex_;
  std::unordered_map<uint64_t, Atom> atoms_;
  std::unordered_map<uint64_t, Polynomial> polynomials_;
};

// SplitMix64's finaliser.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31U;
}

bool by_hash(const Atom* a, const Atom* b) { return a->hash < b->hash; }

// Multiplying two terms by a third keeps their order, which division relies on.
bool leads(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                                      by_hash);
}

Terms collected(Terms terms) {
  std::sort(terms.begin(), terms.end(), leads);
  Terms sums;
  for (Term& term : terms) {
    if (!sums.empty() && sums.back().factors == term.factors) {
      sums.back().coefficient = checked_add(sums.back().coefficient, term.coefficient);
    } else {
      sums.push_back(std::move(term));
    }
  }
  std::erase_if(sums, [](const Term& term) { return term.coefficient == 0; });
  return sums;
}

Sign sign_of(const Terms& terms) {
  Sign sum = Sign::kNotNegative;
  for (const Term& term : terms) {
    Sign product = term.coefficient > 0 ? Sign::kPositive : Sign::kAny;
    for (const Atom* factor : term.factors) product = std::min(product, factor->sign);
    if (product == Sign::kAny) return Sign::kAny;
    sum = std::max(sum, product);
  }
  return sum;
}

}  // namespace

uint64_t mix_hashes(uint64_t a, uint64_t b) { return scramble(scramble(a + 0x9e3779b97f4a7c15ULL) + b); }

Dim dim_of(Atom atom) {
  atom.hash = mix_hashes(atom.hash, static_cast<uint64_t>(atom.kind));
  for (const Dim operand : atom.operands) {
    atom.hash = mix_hashes(atom.hash, operand.hash());
    atom.weight += operand.symbolic() ? operand.polynomial().weight : 0;
  }
  if (atom.weight > kHeaviestAtom) atom = {.hash = atom.hash, .sign = atom.sign, .declared = atom.declared};
  return dim_of(Terms{{1, {Interned::instance().add(std::move(atom))}}});
}

Dim dim_of(Terms terms) {
  terms = collected(std::move(terms));
  if (terms.empty()) return 0;
  if (terms[0].factors.empty()) return terms[0].coefficient;
  Polynomial polynomial{.hash = 0, .sign = sign_of(terms), .weight = 0};
  for (const Term& term : terms) {
    polynomial.hash = mix_hashes(polynomial.hash, static_cast<uint64_t>(term.coefficient));
    for (const Atom* factor : term.factors) {
      polynomial.hash = mix_hashes(polynomial.hash, factor->hash);
      polynomial.weight += factor->weight;
    }
  }
  if (polynomial.weight > kHeaviestPolynomial)
    return dim_of(Atom{.hash = polynomial.hash, .sign = polynomial.sign});
  polynomial.terms = std::move(terms);
  return Dim(*Interned::instance().add(std::move(polynomial)));
}

Terms terms_of(Dim dim) { return dim.known() ? Terms{{dim.value(), {}}} : dim.polynomial().terms; }

const Atom* atom_of(Dim dim) {
  if (!dim.symbolic()) return nullptr;
  const Terms& terms = dim.polynomial().terms;
  const bool bare = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return bare ? terms[0].factors[0] : nullptr;
}

Terms multiply(const Terms& a, const Terms& b) {
  Terms products;
  for (const Term& left : a) {
    for (const Term& right : b) {
      Term& term = products.emplace_back(Term{checked_mul(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), by_hash);
    }
  }
  return products;
}

// Long division: each step cancels the leading term of what is left.
std::optional<Dim> divide_evenly(Dim a, Dim b) {
  const Terms divisor = terms_of(b);
  const Term& lead = divisor[0];
  Terms quotient;
  for (Terms rest = collected(terms_of(a)); !rest.empty();) {
    const Term& top = rest[0];
    const bool fits = quotient.size() < kHeaviestPolynomial && top.coefficient != INT64_MIN &&
                      top.coefficient % lead.coefficient == 0 &&
                      std::includes(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                                    lead.factors.end(), by_hash);
    if (!fits) return std::nullopt;
    Term& step = quotient.emplace_back(Term{top.coefficient / lead.coefficient, {}});
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(), lead.factors.end(),
                        std::back_inserter(step.factors), by_hash);
    for (Term& term : multiply({{-step.coefficient, step.factors}}, divisor)) rest.push_back(std::move(term));
    rest = collected(std::move(rest));
  }
  return dim_of(std::move(quotient));
}

}  // namespace weft
