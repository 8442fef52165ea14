#include "graph/passes/arithmetic.h"

#include "graph/pattern.h"
#include "os/fork.h"

namespace weft {
namespace {

using namespace pattern;

/// The ways of writing one function of a value and a number.
class Spellings {
 public:
  struct Way {
    Pattern pattern;
    /// If the op implies it. Else it is an input, or the attribute `alpha`.
    std::optional<double> number;
  };

  /// `ways` is given the patterns of the value and of the number.
  template <class Ways>
  explicit Spellings(const Ways& ways) : ways_(ways(x_, number_)) {}

  std::optional<WithNumber> read(const Rewriter& r, const Node* node) const {
    std::optional<WithNumber> found;
    for (auto way = ways_.begin(); node != nullptr && !found && way != ways_.end(); ++way) {
      match(r, way->pattern, node->output(), [&](const Match& m) {
        if (const std::optional<double> number = number_in(r, m, *way)) found = WithNumber{m[x_], *number};
        return found.has_value();
      });
    }
    return found;
  }

 private:
  std::optional<double> number_in(const Rewriter& r, const Match& m, const Way& way) const {
    const int rank = m.has(number_) ? r.rank(m[number_]) : 0;
    if (rank > 0 && (!r.type(m[x_]).ranked || rank > r.rank(m[x_]))) return std::nullopt;
    if (way.number) return way.number;
    if (m.has(number_)) return r.number_of(m[number_]);
    const Complex128 alpha = m.node().attrs.at("alpha").as_complex();
    return alpha.im == 0 ? std::optional(alpha.re) : std::nullopt;
  }

  Pattern x_ = any();
  Pattern number_ = number();
  std::vector<Way> ways_;
};

using Ways = std::vector<Spellings::Way>;

Ways products(const Pattern& x, const Pattern& factor) { return {{x * factor}, {op("scal", x)}}; }
Ways quotients(const Pattern& x, const Pattern& divisor) { return {{x / divisor}}; }
Ways sums(const Pattern& x, const Pattern& term) { return {{x + term}, {op("addScalar", x)}}; }

Ways powers(const Pattern& x, const Pattern& n) {
  const Pattern one = n.where([](const Rewriter& r, ValueId value) { return r.number_of(value) == 1; });
  return {{op("square", x) | x * x, 2},        {op("sqrt", x), 0.5}, {op("rsqrt", x), -0.5},
          {op("reciprocal", x) | one / x, -1}, {op("pow", x, n)},    {op("powx", x)}};
}

template <auto kWays>
std::optional<WithNumber> read_as(const Rewriter& r, const Node* node) {
  return made_once([] { return Spellings(kWays); }).read(r, node);
}

}  // namespace

std::optional<WithNumber> as_scaling(const Rewriter& r, const Node* node) {
  const std::optional<WithNumber> divided = read_as<quotients>(r, node);
  return divided && divided->number != 0 ? WithNumber{divided->value, 1 / divided->number}
                                         : read_as<products>(r, node);
}

std::optional<WithNumber> as_offset(const Rewriter& r, const Node* node) { return read_as<sums>(r, node); }

std::optional<WithNumber> as_power(const Rewriter& r, const Node* node) { return read_as<powers>(r, node); }

Shape permutation(const Rewriter& r, const Node& transpose) {
  const int rank = r.rank(transpose.output());
  Shape order;
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back(transpose.attrs.has("perm") ? normalize_axis(transpose.attrs.get_ints("perm")[axis], rank)
                                                : rank - 1 - axis);
  }
  return order;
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
