#include "graph/import/onnx/lowering.h"
#include "os/fork.h"

namespace weft::onnx {

// The build lists the files lower_NAME.cpp as WEFT_LOWERINGS(NAME).
#define WEFT_LOWERINGS(name) void register_##name(LoweringTable& table);
#include "onnx_lowerings.inc"
#undef WEFT_LOWERINGS

const LoweringTable& LoweringTable::instance() {
  return made_once([] {
    LoweringTable table;
#define WEFT_LOWERINGS(name) register_##name(table);
#include "onnx_lowerings.inc"
#undef WEFT_LOWERINGS
    return table;
  });
}

void LoweringTable::add(std::string_view op_type, Expr (*lower)(Lowering&), std::string_view native_op) {
  insert(op_type, {.single = lower, .native_op = native_op});
}

void LoweringTable::add(std::string_view op_type, void (*lower)(Lowering&), std::string_view native_op) {
  insert(op_type, {.multiple = lower, .native_op = native_op});
}

void LoweringTable::rename(std::string_view op_type, std::string_view native_op) {
  add(op_type, [](Lowering& n) { n.emit(n.native_op(), n.inputs()); }, native_op);
}

void LoweringTable::limit(std::string_view op_type, Modes (*unsupported)(const Lowering&)) {
  entries_.at(op_type).unsupported_modes = unsupported;
}

void LoweringTable::insert(std::string_view op_type, const Entry& entry) {
  require(entries_.emplace(op_type, entry).second, ErrorCode::kInternal, op_type, " has two lowerings");
}

const LoweringTable::Entry* LoweringTable::find(std::string_view op_type) const {
  const auto entry = entries_.find(op_type);
  return entry == entries_.end() ? nullptr : &entry->second;
}

std::vector<std::string_view> LoweringTable::op_types() const {
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

}  // namespace weft::onnx
