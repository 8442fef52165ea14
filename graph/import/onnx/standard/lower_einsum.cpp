// Einsum as a chain of matrix products, taken from left to right.
#include <algorithm>
#include <string>

#include "graph/import/onnx/lowering.h"
#include "graph/import/ranks.h"

namespace weft::onnx {
namespace {

constexpr std::string_view kEllipsis = "...";

/// A tensor with a letter for each axis. The axes under an ellipsis get the codes 1, 2, ..., from the right.
struct Term {
  Expr value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
};

bool holds(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }
bool has_ellipsis(std::string_view term) { return term.find(kEllipsis) != std::string_view::npos; }
bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

template <class Predicate>
std::string those(std::string labels, const Predicate& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted(label); });
  return labels;
}

std::string expand_ellipsis(std::string_view text, int64_t hidden_axes) {
  std::string labels(text);
  const size_t at = labels.find(kEllipsis);
  if (at != std::string::npos) labels.erase(at, kEllipsis.size());
  require(std::ranges::all_of(labels, is_letter), "the term ", quote(text),
          " should be letters and at most one '...'");
  for (char code = 1; at != std::string::npos && code <= hidden_axes; ++code) labels.insert(at, 1, code);
  return labels;
}

Term parse_operand(std::string_view text, Expr value) {
  value = has_ellipsis(text) ? value
                             : with_rank(value, static_cast<int>(std::min<size_t>(text.size(), kMaxRank)));
  const int64_t rank = value.rank();
  Term term{value, expand_ellipsis(text, rank - std::ssize(text) + std::ssize(kEllipsis))};
  require(std::ssize(term.labels) == rank, "the term ", quote(text), " does not fit its operand, ",
          value.type());
  return term;
}

/// Without an arrow, the result has the ellipsis and then, in order, the letters that appear once.
std::string result_labels(std::string_view equation, const std::string& all) {
  const std::string hidden = those(all, [](char label) { return !is_letter(label); });
  const int64_t hidden_axes = hidden.empty() ? 0 : std::ranges::max(hidden);
  if (const size_t arrow = equation.find("->"); arrow != std::string_view::npos) {
    const std::string labels = expand_ellipsis(equation.substr(arrow + 2), hidden_axes);
    for (const char label : labels) {
      require(holds(all, label) && std::ranges::count(labels, label) == 1, "the result's label ",
              quote({&label, 1}), " should appear once there, and in an operand");
    }
    return labels;
  }
  std::string single =
      those(all, [&](char label) { return is_letter(label) && std::ranges::count(all, label) == 1; });
  std::ranges::sort(single);
  return expand_ellipsis(kEllipsis, hidden_axes) + single;
}

/// The term's value with its axes in the order of `labels`. Labels that it lacks become axes of size 1.
Expr arranged(const Term& term, std::string_view labels) {
  Ints order;
  Ints added;
  for (int64_t axis = 0; axis < std::ssize(labels); ++axis) {
    if (term.has(labels[axis])) {
      order.push_back(term.axis(labels[axis]));
    } else {
      added.push_back(axis);
    }
  }
  const Expr ordered = std::ranges::is_sorted(order) ? term.value : term.value.transpose(order);
  return added.empty() ? ordered : ordered.unsqueeze(added);
}

/// Replaces each pair of axes that share a label by their diagonal: a strided view of the two, joined.
Term without_repeats(const Lowering& n, Term term) {
  for (int64_t second = std::ssize(term.labels) - 1; second > 0; --second) {
    const char label = term.labels[second];
    const int64_t first = term.axis(label);
    if (first == second) continue;
    Ints order;
    for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      if (axis != first && axis != second) order.push_back(axis);
    }
    order.insert(order.begin(), {first, second});
    const Expr moved = term.value.transpose(order);
    const Expr size = moved.size(0);
    const Expr joined = moved.reshape(concat({size * size, moved.sizes(2)}).fed());
    term.value = joined.apply(
        "slice", {{"starts", Ints{0}}, {"ends", (size * size).fed()}, {"steps", (size + n.ints({1})).fed()}});
    term.labels = label + term.labels.erase(second, 1).erase(first, 1);
    second = std::ssize(term.labels);
  }
  return term;
}

Term summed_down_to(const Term& term, std::string_view kept) {
  Ints axes;
  for (const char label : term.labels) {
    if (!holds(kept, label)) axes.push_back(term.axis(label));
  }
  if (axes.empty()) return term;
  return {term.value.apply("reduceSum", {{"axes", axes}}),
          those(term.labels, [&](char label) { return holds(kept, label); })};
}

/// The term as [batch..., rows, columns], where each of the last two joins any number of axes.
Expr as_matrices(const Lowering& n, const Term& term, const std::string& batch, const std::string& rows,
                 const std::string& columns) {
  const Expr value = arranged(term, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return value;
  const auto joined = [&](std::string_view labels) {
    Expr size = n.ints({1});
    for (const char label : labels) size = size * term.value.size(term.axis(label));
    return size;
  };
  return value.reshape(concat({value.sizes(0, std::ssize(batch)), joined(rows), joined(columns)}).fed());
}

/// The product of two terms, summed over the labels that are not `needed`.
Term contracted(const Lowering& n, Term a, Term b, const std::string& needed) {
  // An axis of size 1 broadcasts, so the other operand's can be summed alone.
  const auto spans = [](const Term& term, char label) {
    return term.has(label) && !(term.value.type().ranked && term.value.shape()[term.axis(label)] == 1);
  };
  const std::string inner = those(
      a.labels, [&](char label) { return !holds(needed, label) && spans(a, label) && spans(b, label); });
  a = summed_down_to(a, needed + inner);
  b = summed_down_to(b, needed + inner);
  const std::string batch = those(a.labels, [&](char label) { return b.has(label) && !holds(inner, label); });
  const std::string left = those(a.labels, [&](char label) { return !b.has(label); });
  const std::string right = those(b.labels, [&](char label) { return !a.has(label); });
  const std::string labels = batch + left + right;
  if (inner.empty()) return {arranged(a, labels) * arranged(b, labels), labels};

  const Expr product =
      as_matrices(n, a, batch, left, inner).with("matmul", as_matrices(n, b, batch, inner, right));
  if (left.size() == 1 && right.size() == 1) return {product, labels};
  std::vector<Expr> sizes{product.sizes(0, std::ssize(batch))};
  for (const char label : left) sizes.push_back(a.value.size(a.axis(label)));
  for (const char label : right) sizes.push_back(b.value.size(b.axis(label)));
  return {product.reshape(concat(sizes).fed()), labels};
}

/// For operands of unknown rank: the axes under the ellipses, broadcast together and joined into one.
class JoinedEllipsis {
 public:
  JoinedEllipsis(const Lowering& n, const std::vector<std::string_view>& terms) : n_(n) {
    Expr spread = n.scalar(DType::kBool, 0);
    for (int index = 0; index < std::ssize(terms); ++index) {
      if (has_ellipsis(terms[index]))
        spread = spread.broadcast_to(cut(terms[index], n.input(index)).hidden.fed());
    }
    sizes_ = spread.sizes();
  }

  Expr join(std::string_view term, Expr operand) const {
    if (!has_ellipsis(term)) return operand;
    const Sizes own = cut(term, operand);
    const Expr ones = n_.ints({1}).broadcast_to((sizes_.size(0) - own.hidden.size(0)).fed());
    const Expr count = sizes_.apply("reduceProd").reshape(Ints{1});
    return operand.reshape(concat({own.before, ones, own.hidden, own.after}).fed())
        .broadcast_to(concat({own.before, sizes_, own.after}).fed())
        .reshape(concat({own.before, count, own.after}).fed());
  }

  Expr restore(const Term& result) const {
    constexpr char kJoined = 1;
    if (!result.has(kJoined)) return result.value;
    const int64_t axis = result.axis(kJoined);
    return result.value.reshape(
        concat({result.value.sizes(0, axis), sizes_, result.value.sizes(axis + 1)}).fed());
  }

 private:
  struct Sizes {
    Expr before;
    Expr hidden;
    Expr after;
  };

  // The reshapes state the lengths that the letters fix.
  Sizes cut(std::string_view term, Expr operand) const {
    const auto before = static_cast<int64_t>(term.find(kEllipsis));
    const int64_t after = std::ssize(term) - before - std::ssize(kEllipsis);
    return {operand.sizes(0, before).reshape(Ints{before}),
            operand.sizes(before, after > 0 ? -after : kMaxRank),
            after > 0 ? operand.sizes(-after).reshape(Ints{after}) : n_.ints({})};
  }

  const Lowering& n_;
  Expr sizes_;
};

std::vector<std::string_view> operand_terms(const Lowering& n, std::string_view equation) {
  constexpr int kMostOperands = 64;
  std::string_view operands = equation.substr(0, equation.find("->"));
  const int64_t count = std::ranges::count(operands, ',') + 1;
  require(count == n.input_count(), "the equation ", quote(equation), " has ", count, " terms for ",
          n.input_count(), " inputs");
  require(count <= kMostOperands, ErrorCode::kLimit, "there are ", count, " operands; the limit is ",
          kMostOperands);
  std::vector<std::string_view> terms;
  while (std::ssize(terms) < count) {
    terms.push_back(operands.substr(0, operands.find(',')));
    operands.remove_prefix(std::min(operands.size(), terms.back().size() + 1));
  }
  return terms;
}

Expr einsum(Lowering& n) {
  std::string equation(n.get_string("equation"));
  std::erase(equation, ' ');
  const std::vector<std::string_view> texts = operand_terms(n, equation);
  const int count = n.input_count();
  std::optional<JoinedEllipsis> joined;
  for (int index = 0; index < count && !joined; ++index) {
    if (has_ellipsis(texts[index]) && !n.input(index).type().ranked) joined.emplace(n, texts);
  }
  std::vector<Term> terms;
  std::string all;
  for (int index = 0; index < count; ++index) {
    const Term term =
        parse_operand(texts[index], joined ? joined->join(texts[index], n.input(index)) : n.input(index));
    all += term.labels;
    terms.push_back(without_repeats(n, term));
  }
  const std::string result = result_labels(equation, all);
  Term total = terms[0];
  for (int index = 1; index < count; ++index) {
    std::string needed = result;
    for (int later = index + 1; later < count; ++later) needed += terms[later].labels;
    total = contracted(n, total, terms[index], needed);
  }
  const Expr y = arranged(summed_down_to(total, result), result);
  return joined ? joined->restore({y, result}) : y;
}

}  // namespace

void register_einsum(LoweringTable& table) { table.add("Einsum", einsum); }

}  // namespace weft::onnx
