#include "graph/passes/arithmetic.h"

namespace weft {
namespace {

/// A binary node whose input `index` is a number.
std::optional<WithNumber> number_at(const Rewriter& r, const Node& node, int index) {
  const std::optional<double> number = r.number_of(node.input(index));
  const ValueId value = node.input(1 - index);
  if (!number) return std::nullopt;
  const int rank = r.rank(node.input(index));
  if (rank > 0 && (!r.type(value).ranked || rank > r.rank(value))) return std::nullopt;
  return WithNumber{value, *number};
}

std::optional<WithNumber> number_at_either(const Rewriter& r, const Node& node) {
  const std::optional<WithNumber> second = number_at(r, node, 1);
  return second ? second : number_at(r, node, 0);
}

std::optional<WithNumber> with_alpha(const Node& node) {
  const Complex128 alpha = node.attrs.at("alpha").as_complex();
  return alpha.im == 0 ? std::optional(WithNumber{node.input(0), alpha.re}) : std::nullopt;
}

}  // namespace

std::optional<WithNumber> as_scaling(const Rewriter& r, const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (node->is("mul")) return number_at_either(r, *node);
  if (node->is("scal")) return with_alpha(*node);
  const std::optional<WithNumber> divided = node->is("div") ? number_at(r, *node, 1) : std::nullopt;
  if (!divided || divided->number == 0) return std::nullopt;
  return WithNumber{divided->value, 1 / divided->number};
}

std::optional<WithNumber> as_offset(const Rewriter& r, const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (node->is("add")) return number_at_either(r, *node);
  return node->is("addScalar") ? with_alpha(*node) : std::nullopt;
}

std::optional<WithNumber> as_power(const Rewriter& r, const Node* node) {
  if (node == nullptr) return std::nullopt;
  const ValueId x = node->input(0);
  if (node->is("square") || (node->is("mul") && node->input(1) == x)) return WithNumber{x, 2};
  if (node->is("sqrt")) return WithNumber{x, 0.5};
  if (node->is("rsqrt")) return WithNumber{x, -0.5};
  if (node->is("reciprocal")) return WithNumber{x, -1};
  if (node->is("powx")) return with_alpha(*node);
  if (node->is("pow")) return number_at(r, *node, 1);
  const std::optional<WithNumber> inverse = node->is("div") ? number_at(r, *node, 0) : std::nullopt;
  return inverse && inverse->number == 1 ? std::optional(WithNumber{inverse->value, -1}) : std::nullopt;
}

bool broadcasts_into(const Dims& part, const Dims& whole) {
  if (part.size() > whole.size()) return false;
  for (int back = 1; back <= part.size(); ++back) {
    const Dim size = part[part.size() - back];
    if (size != 1 && size != whole[whole.size() - back]) return false;
  }
  return true;
}

}  // namespace weft
