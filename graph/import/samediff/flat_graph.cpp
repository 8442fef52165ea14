#include "graph/import/samediff/flat_graph.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/error.h"
#include "graph/limit_checks.h"
#include "schema/samediff_generated.h"

namespace weft::samediff {
namespace {

using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

constexpr std::string_view kOldLayout =
    "If it was saved in 2018, it has an older layout: make the graph again with a later Deeplearning4j";

struct LogicOp {
  std::string_view name;
  int64_t number;
  Role role;
  size_t inputs;
  size_t outputs;
};

constexpr auto kLogicOps = std::to_array<LogicOp>({
    {"switch", 30, Role::kSwitch, 2, 2},
    {"merge", 60, Role::kMerge, 2, 1},
    {"loop_cond", 70, Role::kLoopCondition, 1, 1},
    {"next_iteration", 80, Role::kNextIteration, 1, 1},
    {"exit", 90, Role::kExit, 1, 1},
    {"enter", 100, Role::kEnter, 1, 1},
});

void assign_role(Op& op) {
  if (op.family != Family::kLogic) return;
  for (const LogicOp& logic : kLogicOps) {
    if (op.op_name != logic.name && op.number != logic.number) continue;
    require(op.inputs.size() == logic.inputs && op.outputs.size() <= logic.outputs, describe(op), " has ",
            op.inputs.size(), " inputs and ", op.outputs.size(), " results; expected ", logic.inputs, " and ",
            logic.outputs);
    op.role = logic.role;
    return;
  }
}

class Reader {
 public:
  Reader(const fb::FlatGraph& file, int64_t file_size) : file_(file), budget_(4 * file_size) {}

  FlatGraph read() && {
    for_each(file_.variables(), [&](const fb::FlatVariable* variable) { read_variable(*variable); });
    for_each(file_.nodes(), [&](const fb::FlatNode* node) { read_node(*node); });
    add_sources();
    link_dependencies();
    for_each_named(file_.loss_variables(), [&](int variable) { graph_.losses.push_back(variable); });
    graph_.training_config = text(file_.training_config());
    return std::move(graph_);
  }

 private:
  // The parts of a FlatBuffer may overlap, so a small file could unfold without end.
  void spend(int64_t items) {
    budget_ -= items;
    require(budget_ >= 0, ErrorCode::kInvalidModel,
            "the file is damaged: its parts hold more than would fit in it");
  }

  template <class T, class Visit>
  void for_each(const flatbuffers::Vector<T>* items, const Visit& visit) {
    if (items == nullptr) return;
    spend(items->size());
    for (flatbuffers::uoffset_t i = 0; i < items->size(); ++i) visit(items->Get(i));
  }

  // Eight-byte numbers may lie at any multiple of four.
  template <class Number, class T>
  void append(std::vector<Number>& numbers, const flatbuffers::Vector<T>* items) {
    if (items == nullptr) return;
    spend(items->size());
    for (size_t i = 0; i < items->size(); ++i) {
      T item;
      std::memcpy(&item, items->Data() + i * sizeof(T), sizeof(T));
      numbers.push_back(item);
    }
  }

  std::string_view text(const flatbuffers::String* string) {
    if (string == nullptr) return {};
    spend(string->size() / 16);
    return {string->c_str(), string->size()};
  }

  // A name is that of a variable, or else of the node that makes one. Writers also list names that they then
  // leave out of the graph.
  template <class Visit>
  void for_each_named(const Names* names, const Visit& visit) {
    for_each(names, [&](const flatbuffers::String* name) {
      for (const auto* variables : {&graph_.variable_by_name, &result_by_node_name_}) {
        const auto found = variables->find(text(name));
        if (found == variables->end()) continue;
        visit(found->second);
        return;
      }
    });
  }

  std::optional<Array> read_array(const fb::FlatArray* flat) {
    if (flat == nullptr) return std::nullopt;
    Array array;
    append(array.shape_info, flat->shape());
    if (flat->buffer() != nullptr)
      array.bytes = {reinterpret_cast<const char*>(flat->buffer()->Data()), flat->buffer()->size()};
    array.type = static_cast<int64_t>(flat->dtype());
    array.big_endian = flat->byte_order() == fb::ByteOrder::Big;
    return array;
  }

  void read_variable(const fb::FlatVariable& flat) {
    const auto index = static_cast<int>(graph_.variables.size());
    Variable& variable = graph_.variables.emplace_back();
    variable.name = text(flat.name());
    variable.type = static_cast<int64_t>(flat.dtype());
    variable.trainable = flat.variable_type() == fb::VarType::Variable;
    if (flat.shape() != nullptr) append(variable.declared_shape.emplace(), flat.shape());
    variable.array = read_array(flat.ndarray());
    require(flat.id() != nullptr &&
                by_id_.emplace(std::pair(flat.id()->first(), flat.id()->second()), index).second,
            "variable ", quote(variable.name), " has no id of its own. ", kOldLayout);
    require(graph_.variable_by_name.emplace(variable.name, index).second, "two variables are named ",
            quote(variable.name));
  }

  void read_node(const fb::FlatNode& flat) {
    Op& op = graph_.ops.emplace_back();
    op.name = text(flat.name());
    op.op_name = text(flat.op_name());
    const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
    require(!op.op_name.empty() && std::all_of(op.op_name.begin(), op.op_name.end(), is_printable),
            ErrorCode::kUnsupported, "node ", quote(op.name),
            " of this SameDiff graph has no readable op name. ", kOldLayout);
    op.family = static_cast<Family>(flat.op_type());
    op.number = flat.op_num();
    append(op.ints, flat.extra_integer());
    append(op.reals, flat.extra_params());
    append(op.flags, flat.extra_bools());
    append(op.dimensions, flat.dimensions());
    op.scalar = read_array(flat.scalar());
    for_each(flat.properties(),
             [&](const fb::FlatProperties* property) { op.properties.push_back(read_property(*property)); });
    wire(flat, op);
    assign_role(op);
  }

  Property read_property(const fb::FlatProperties& flat) {
    Property property{.name = text(flat.name())};
    append(property.numbers, flat.i());
    append(property.numbers, flat.l());
    append(property.numbers, flat.b());
    if (flat.s() != nullptr && flat.s()->size() > 0) property.text = text(flat.s()->Get(0));
    return property;
  }

  void wire(const fb::FlatNode& flat, Op& op) {
    for_each(flat.input_paired(), [&](const fb::IntPair* id) {
      const auto found = by_id_.find({id->first(), id->second()});
      if (found == by_id_.end())
        fail(describe(op), " reads the variable (", id->first(), ", ", id->second(),
             "), which the file lacks");
      op.inputs.push_back(found->second);
    });
    for (int result = 0; by_id_.contains({flat.id(), result}); ++result)
      op.outputs.push_back(by_id_.at({flat.id(), result}));
    if (op.outputs.empty()) {
      op.outputs.push_back(static_cast<int>(graph_.variables.size()));
      graph_.variables.emplace_back();
    }
    for (const int output : op.outputs) {
      int& producer = graph_.variables[output].producer;
      require(producer < 0, "two nodes have the id ", flat.id());
      producer = static_cast<int>(graph_.ops.size()) - 1;
    }
    result_by_node_name_.emplace(op.name, op.outputs[0]);
  }

  void add_sources() {
    int index = 0;
    for_each(file_.variables(), [&](const fb::FlatVariable* flat) {
      if (Variable& variable = graph_.variables[index]; variable.producer < 0) {
        variable.producer = static_cast<int>(graph_.ops.size());
        const Role role =
            flat->variable_type() == fb::VarType::Placeholder ? Role::kPlaceholder : Role::kConstant;
        graph_.ops.push_back({.name = variable.name, .role = role, .outputs = {index}});
      }
      ++index;
    });
  }

  // The file may give a dependency at either of its ends.
  void link_dependencies() {
    const auto dependencies_of = [&](int variable) -> auto& {
      return graph_.ops[graph_.variables[variable].producer].dependencies;
    };
    int index = 0;
    for_each(file_.variables(), [&](const fb::FlatVariable* flat) {
      for_each_named(flat->control_deps(), [&](int first) { dependencies_of(index).push_back(first); });
      ++index;
    });
    index = 0;
    for_each(file_.nodes(), [&](const fb::FlatNode* flat) {
      Op& op = graph_.ops[index++];
      for (const Names* names : {flat->control_deps(), flat->var_control_deps()}) {
        for_each_named(names, [&](int first) { op.dependencies.push_back(first); });
      }
      // This end does not say which result of a switch is meant.
      if (op.role == Role::kSwitch) return;
      for_each_named(flat->control_dep_for(),
                     [&](int later) { dependencies_of(later).push_back(op.outputs[0]); });
    });
  }

  const fb::FlatGraph& file_;
  int64_t budget_;
  FlatGraph graph_;
  std::map<std::pair<int32_t, int32_t>, int> by_id_;
  std::unordered_map<std::string_view, int> result_by_node_name_;
};

}  // namespace

const Property* Op::property(std::string_view property_name) const {
  const auto found = std::find_if(properties.begin(), properties.end(),
                                  [&](const Property& p) { return p.name == property_name; });
  return found == properties.end() ? nullptr : &*found;
}

FlatGraph read_flat_graph(std::string_view file, const Limits& limits) {
  require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, ErrorCode::kInvalidModel,
          "a SameDiff graph is smaller than 2 GiB, but this file has ", file.size(), " bytes");
  constexpr int kDeepestTable = 8;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), file.size(), kDeepestTable,
                                 file.size() / 4);
  require(fb::VerifyFlatGraphBuffer(verifier), ErrorCode::kInvalidModel,
          "the file starts like a SameDiff graph, but is truncated or damaged. ", kOldLayout);
  const fb::FlatGraph& flat = *fb::GetFlatGraph(file.data());
  const int64_t nodes = flat.nodes() != nullptr ? flat.nodes()->size() : 0;
  check_node_count(nodes, limits);
  return Reader(flat, std::ssize(file)).read();
}

std::string kind_of(const Op& op) {
  return op.family == Family::kCustom
             ? quote(op.op_name)
             : str(quote(op.op_name), " (type ", static_cast<int>(op.family), ", number ", op.number, ')');
}

std::string describe(const Op& op) {
  return op.op_name.empty() ? str("variable ", quote(op.name))
                            : str("node ", quote(op.name), " (", op.op_name, ')');
}

}  // namespace weft::samediff
