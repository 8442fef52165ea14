#include <algorithm>

#include "base/checked.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ml/classical.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

// Counts the pool's n-grams along the last axis. The pool holds the 1-grams, then the 2-grams, and so on.
Expr pool_counts(const Lowering& n, Expr tokens, const Ints& pool) {
  Ints bounds = n.get_ints("ngram_counts");
  bounds.push_back(std::ssize(pool));
  require(bounds[0] >= 0 && std::is_sorted(bounds.begin(), bounds.end()),
          "'ngram_counts' should be rising positions in a pool of ", pool.size());
  std::vector<Expr> counts;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const int64_t size = bounds[length] - bounds[length - 1];
    require(size % length == 0, "the pool has ", size, " tokens for its ", length, "-grams");
    const Tensor grams =
        Tensor::copy_of(DType::kInt64, {size / length, length}, pool.data() + bounds[length - 1]);
    const bool counted = length >= n.get_int("min_gram_length") && length <= n.get_int("max_gram_length");
    const Expr searched = counted ? tokens : tokens.slice(-1, 0, 0);
    counts.push_back(
        searched.with("countNgrams", n.constant(grams), {{"maxSkip", n.get_int("max_skip_count")}}));
  }
  return concat(counts, -1);
}

Expr weighted(const Lowering& n, Expr counts) {
  const std::string_view mode = n.get_string("mode");
  if (mode == "TF") return counts;
  require(mode == "IDF" || mode == "TFIDF", "mode is ", quote(mode), "; expected 'TF', 'IDF' or 'TFIDF'");
  if (mode == "IDF") counts = counts.with("min", counts.scalar(1));
  const Floats weights = n.get_floats("weights", Floats{1});
  return counts * n.constant(from_floats(DType::kFloat32, {std::ssize(weights)}, weights));
}

// A word stands for its first place in the pool.
Expr word_counts(const Lowering& n) {
  const Tensor words = n.get_string_tensor("pool_strings");
  std::map<std::string_view, int64_t> places;
  Ints pool;
  for (const std::string_view word : n.get_strings("pool_strings"))
    pool.push_back(places.try_emplace(word, std::ssize(pool)).first->second);
  return pool_counts(n, look_up(n.input(), words, Tensor::vector(pool), Tensor::scalar(int64_t{-1})), pool);
}

Expr tf_idf(Lowering& n) {
  const Expr scores = weighted(
      n, n.has("pool_strings") ? word_counts(n)
                               : pool_counts(n, n.input().cast(DType::kInt64), n.get_ints("pool_int64s")));
  const Ints places = n.get_ints("ngram_indexes");
  require(!places.empty(), "'ngram_indexes' is empty");
  const int64_t width = checked_add(*std::max_element(places.begin(), places.end()), 1);
  const Expr zeros = scores.scalar(0).broadcast_to(concat({scores.sizes(0, -1), n.ints({width})}).fed());
  return n.add("scatterElements", {zeros, n.ints(places).broadcast_to(scores.sizes().fed()), scores},
               {{"axis", -1}, {"reduction", "add"}});
}

}  // namespace

void register_ngrams(LoweringTable& table) { table.add("TfIdfVectorizer", tf_idf); }

}  // namespace weft::onnx
