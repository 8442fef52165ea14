// Patterns of nodes, written as expressions:
//
//   const Pattern x = any();
//   rewrite(graph, {{x * sole(op("sigmoid", x)), [=](Rewriter& r, const Match& m) { return r.add("silu",
//   {m[x]}); }}});
//
// A pattern stands for a value. One that occurs twice stands for the same value, and the inputs of a
// commutative op match either way round. Ops and attributes are looked up as a pattern is made, so a misspelt
// one fails at once.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "graph/rewriter.h"

namespace weft {

class Pattern {
 public:
  using Test = std::function<bool(const Rewriter&, ValueId)>;
  struct Term;

  explicit Pattern(std::shared_ptr<const Term> term) : term_(std::move(term)) {}

  /// The values of this pattern that pass the test.
  Pattern where(Test test) const;
  /// Of an `op`: the nodes whose attribute has this value.
  Pattern with(std::string_view attribute, const Attribute& value) const;

  const Term& term() const { return *term_; }

 private:
  std::shared_ptr<const Term> term_;
};

/// The values that the parts of a pattern stand for.
class Match {
 public:
  /// kNoValue for a part of an alternative that was not taken.
  ValueId operator[](const Pattern& part) const { return value_of(part.term()); }
  bool has(const Pattern& part) const { return (*this)[part] != kNoValue; }
  /// The node that makes it.
  const Node& node(const Pattern& part) const { return *rewriter_->producer((*this)[part]); }
  /// Those of the whole pattern.
  ValueId value() const { return bindings_[0].value; }
  const Node& node() const { return *rewriter_->producer(value()); }

 private:
  friend class Matcher;

  struct Binding {
    const Pattern::Term* term;
    ValueId value;
  };

  explicit Match(const Rewriter& rewriter) : rewriter_(&rewriter) {}  // NOLINT(*-member-init): see count_
  ValueId value_of(const Pattern::Term& term) const;

  const Rewriter* rewriter_;
  std::array<Binding, 32> bindings_;
  size_t count_ = 0;
};

/// Shows `accept` each way in which the value matches, until it returns true. Returns whether it did.
bool match(const Rewriter& r, const Pattern& pattern, ValueId value, FunctionRef<bool(const Match&)> accept);
/// The first way. `value` may be kNoValue.
std::optional<Match> match(const Rewriter& r, const Pattern& pattern, ValueId value);

struct Rule {
  Pattern pattern;
  /// Returns what replaces the matched value; or kNoValue, to have the next way or the next rule tried. One
  /// that does the replacing itself returns the matched value.
  std::function<ValueId(Rewriter&, const Match&)> replacement;
};

using Rules = std::vector<Rule>;

/// One sweep, in which the first output of each node is given to the first rule that will have it.
bool rewrite(Graph& graph, const Rules& rules);

namespace pattern {

Pattern any();
Pattern constant();
/// A real constant of one element.
Pattern number();
Pattern number(double wanted);

/// An output of a node whose first inputs match these.
Pattern op(std::string_view name, std::vector<Pattern> inputs);
template <class... Inputs>
Pattern op(std::string_view name, const Inputs&... inputs) {
  return op(name, std::vector<Pattern>{inputs...});
}
/// An output of any op that has a trait, as in `op_that(&OpDef::pointwise)`.
Pattern op_that(bool OpDef::* trait);

/// Read once, and made on the device of the node being visited: safe to fuse away.
Pattern sole(const Pattern& made);
Pattern on_cpu(const Pattern& made);
Pattern of_type(TypeSet types, const Pattern& value);

}  // namespace pattern

/// Either, and the first for choice.
Pattern operator|(const Pattern& a, const Pattern& b);

inline Pattern operator+(const Pattern& a, const Pattern& b) { return pattern::op("add", a, b); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return pattern::op("sub", a, b); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return pattern::op("mul", a, b); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return pattern::op("div", a, b); }

}  // namespace weft
