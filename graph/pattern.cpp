#include "graph/pattern.h"

#include <algorithm>

#include "ops/core/registry.h"

namespace weft {

struct Pattern::Term {
  enum class Kind : uint8_t { kAny, kOp, kEither, kTested };

  /// Whether a value that this op makes could match. Most nodes are ruled out by this alone.
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the pattern is written
  bool admits(const OpDef* maker) const {
    if (kind == Kind::kAny) return true;
    if (kind == Kind::kOp) return op == maker;
    return parts[0].term().admits(maker) || (kind == Kind::kEither && parts[1].term().admits(maker));
  }

  Kind kind = Kind::kAny;
  const OpDef* op = nullptr;
  std::vector<Pattern> parts;
  Test test;
};

namespace {

using Term = Pattern::Term;

Pattern pattern_of(Term term) { return Pattern(std::make_shared<const Term>(std::move(term))); }

}  // namespace

/// Searches depth first. Each step is given what remains to be matched after it, so that a later failure can
/// undo an earlier choice.
// NOLINTBEGIN(misc-no-recursion): as deep as the pattern is written
class Matcher {
 public:
  using Rest = FunctionRef<bool()>;

  explicit Matcher(const Rewriter& r) : r_(r), match_(r) {}

  const Match& found() const { return match_; }

  bool bind(const Term& term, ValueId value, Rest rest) {
    if (value == kNoValue) return false;
    if (const ValueId bound = match_.value_of(term); bound != kNoValue) return bound == value && rest();
    require(match_.count_ < match_.bindings_.size(), ErrorCode::kInternal, "a pattern has too many parts");
    match_.bindings_[match_.count_++] = {&term, value};
    if (look_into(term, value, rest)) return true;
    --match_.count_;
    return false;
  }

 private:
  bool look_into(const Term& term, ValueId value, Rest rest) {
    if (term.kind == Term::Kind::kAny) return rest();
    if (term.kind == Term::Kind::kEither)
      return bind(term.parts[0].term(), value, rest) || bind(term.parts[1].term(), value, rest);
    if (term.kind == Term::Kind::kTested)
      return bind(term.parts[0].term(), value, [&] { return term.test(r_, value) && rest(); });
    const Node* node = r_.producer(value);
    if (node == nullptr || node->op != term.op) return false;
    return bind_inputs(term, *node, 0, false, rest) ||
           (term.op->commutative && !term.parts.empty() && bind_inputs(term, *node, 0, true, rest));
  }

  bool bind_inputs(const Term& term, const Node& node, size_t index, bool swapped, Rest rest) {
    if (index == term.parts.size()) return rest();
    return bind(term.parts[index].term(), node.input(swapped ? 1 - index : index),
                [&] { return bind_inputs(term, node, index + 1, swapped, rest); });
  }

  const Rewriter& r_;
  Match match_;
};
// NOLINTEND(misc-no-recursion)

Pattern Pattern::where(Test test) const {
  return pattern_of({.kind = Term::Kind::kTested, .parts = {*this}, .test = std::move(test)});
}

Pattern Pattern::with(std::string_view attribute, const Attribute& value) const {
  const Term* inner = term_.get();
  while (inner->kind == Term::Kind::kTested) inner = &inner->parts[0].term();
  const AttrDef* declared = inner->op != nullptr ? inner->op->find_attr(attribute) : nullptr;
  require(declared != nullptr, ErrorCode::kInternal, "a pattern names the attribute ", quote(attribute),
          ", which its op lacks");
  require(declared->choices.empty() || std::ranges::count(declared->choices, value.as_string()) > 0,
          ErrorCode::kInternal, "a pattern wants ", quote(attribute), " to be ", value, "; expected one of ",
          quote_all(declared->choices));
  return where([declared, wanted = value.converted_to(declared->type)](const Rewriter& r, ValueId made) {
    const Attribute* given = r.producer(made)->attrs.find(declared->name);
    return given != nullptr && *given == wanted;
  });
}

ValueId Match::value_of(const Term& term) const {
  for (const Binding& binding : std::span(bindings_).first(count_)) {
    if (binding.term == &term) return binding.value;
  }
  return kNoValue;
}

bool match(const Rewriter& r, const Pattern& pattern, ValueId value, FunctionRef<bool(const Match&)> accept) {
  const Node* maker = r.producer(value);
  if (!pattern.term().admits(maker != nullptr ? maker->op : nullptr)) return false;
  Matcher matcher(r);
  return matcher.bind(pattern.term(), value, [&] { return accept(matcher.found()); });
}

std::optional<Match> match(const Rewriter& r, const Pattern& pattern, ValueId value) {
  std::optional<Match> first;
  match(r, pattern, value, [&](const Match& found) {
    first = found;
    return true;
  });
  return first;
}

bool rewrite(Graph& graph, const Rules& rules) {
  return rewrite(graph, [&](Rewriter& r, const Node& node) {
    for (const Rule& rule : rules) {
      const auto apply = [&](const Match& found) {
        const ValueId replacement = rule.replacement(r, found);
        if (replacement != kNoValue) r.replace(node.output(), replacement);
        return replacement != kNoValue;
      };
      if (match(r, rule.pattern, node.output(), apply)) return;
    }
  });
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return pattern_of({.kind = Term::Kind::kEither, .parts = {a, b}});
}

namespace pattern {

Pattern any() { return pattern_of({}); }

Pattern constant() {
  return any().where([](const Rewriter& r, ValueId value) { return r.constant_of(value) != nullptr; });
}

Pattern number() {
  return any().where([](const Rewriter& r, ValueId value) { return r.number_of(value).has_value(); });
}

Pattern number(double wanted) {
  return any().where([wanted](const Rewriter& r, ValueId value) { return r.number_of(value) == wanted; });
}

Pattern op(std::string_view name, std::vector<Pattern> inputs) {
  const OpDef& def = get_op(name);
  require(inputs.size() <= def.inputs.size() ||
              (!def.inputs.empty() && def.inputs.back().arity == Port::Arity::kVariadic),
          ErrorCode::kInternal, "a pattern gives ", name, ' ', inputs.size(), " inputs; expected at most ",
          def.inputs.size());
  return pattern_of({.kind = Term::Kind::kOp, .op = &def, .parts = std::move(inputs)});
}

Pattern op_that(bool OpDef::* trait) {
  return any().where([trait](const Rewriter& r, ValueId value) {
    return r.producer(value) != nullptr && r.producer(value)->op->*trait;
  });
}

Pattern sole(const Pattern& made) {
  return made.where([](const Rewriter& r, ValueId value) { return r.fusable_producer(value) != nullptr; });
}

Pattern on_cpu(const Pattern& made) {
  return made.where([](const Rewriter& r, ValueId value) {
    return r.producer(value) != nullptr && r.producer(value)->on_cpu();
  });
}

Pattern of_type(TypeSet types, const Pattern& value) {
  return value.where([types](const Rewriter& r, ValueId id) { return types.contains(r.dtype(id)); });
}

}  // namespace pattern
}  // namespace weft
