#include "graph/import/samediff/samediff.h"

#include <cstring>
#include <map>

#include "graph/import/samediff/lowering.h"
#include "graph/import/samediff/results.h"
#include "graph/import/samediff/structure.h"

namespace weft {
namespace samediff {
namespace {

template <class T>
T read_at(const Bytes& bytes, int64_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

void check_supported(const FlatGraph& graph, const std::vector<int>& ops) {
  std::map<std::string, std::vector<std::string_view>> gaps;
  for (const int index : ops) {
    const Op& op = graph.ops[index];
    if (op.role == Role::kComputed && op.definition == nullptr) gaps[kind_of(op)].push_back(op.name);
  }
  std::string list;
  for (const auto& [kind, names] : gaps) {
    list += str("\n  ", kind, ", at ", quote(names[0]),
                names.size() > 1 ? str(" and ", names.size() - 1, " more") : "");
  }
  require(gaps.empty(), ErrorCode::kUnsupported, "the graph needs ops that Weft lacks:", list,
          "\nValues that do not depend on them can still be computed: name those with --fetch");
}

}  // namespace
}  // namespace samediff

bool is_samediff(const Bytes& bytes) {
  // The root table is written last, so it lies first, right after the list of its fields.
  constexpr uint32_t kFarthestRoot = 256;
  if (bytes.size() < 8) return false;
  const auto root = samediff::read_at<uint32_t>(bytes, 0);
  if (root < 8 || root > kFarthestRoot || root % 4 != 0 || root + 4 > bytes.size()) return false;
  const auto is_text = [](char letter) { return letter >= '0' && letter <= 'z'; };
  const bool has_identifier = is_text(bytes.text()[4]) && is_text(bytes.text()[5]);
  return !has_identifier;
}

Graph read_samediff(const Bytes& bytes, const ReadOptions& options) {
  using namespace samediff;
  // The FlatBuffers accessors read numbers where they lie.
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % alignof(int64_t) == 0;
  const Bytes file = aligned ? bytes : Bytes::copy_of(bytes.text());
  FlatGraph graph = read_flat_graph(file.text(), options.limits);
  for (Op& op : graph.ops) op.definition = LoweringTable::instance().find(op);

  std::vector<int> results = options.fetch.empty() ? final_values(graph) : named_values(graph, options.fetch);
  const Schedule schedule = make_schedule(graph, results, options.limits);
  keep_fetchable(graph, schedule, results, !options.fetch.empty());
  check_supported(graph, ops_behind(graph, schedule, results, [](int) { return false; }));
  return build_graph(graph, schedule, results, options.limits);
}

}  // namespace weft
