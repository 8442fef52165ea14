#include "ops/core/registry.h"

#include <map>

#include "ops/core/op.h"
#include "os/fork.h"

namespace weft {
namespace {

class Registry {
 public:
  static Registry& instance() {
    return made_once([] { return Registry(); });
  }

  const OpDef& add(OpDef&& op) {
    const bool shaped = op.single_shape != nullptr || op.shapes != nullptr;
    require(shaped && !op.outputs.empty() && (op.cpu.defined() || op.view != nullptr), "the op ",
            quote(op.name), " needs an output, a shape function and a kernel");
    const Mutex::Lock lock(mutex_);
    const std::string name = op.name;
    const auto [entry, added] = ops_.try_emplace(name, std::move(op));
    require(added, "an op named ", quote(name), " is already registered");
    return entry->second;
  }

  const OpDef* find(std::string_view name) {
    const Mutex::Lock lock(mutex_);
    const auto entry = ops_.find(name);
    return entry == ops_.end() ? nullptr : &entry->second;
  }

  std::vector<const OpDef*> all() {
    const Mutex::Lock lock(mutex_);
    std::vector<const OpDef*> ops;
    ops.reserve(ops_.size());
    for (const auto& [name, op] : ops_) ops.push_back(&op);
    return ops;
  }

 private:
  Registry() {
    for (const BuiltInOp& built_in : built_in_ops()) {
      OpDef op;
      op.name = built_in.name;
      op.family = built_in.family;
      OpBuilder builder(op);
      built_in.declare(builder);
      add(std::move(op));
    }
  }

  Mutex mutex_;
  std::map<std::string, OpDef, std::less<>> ops_;
};

[[noreturn]] void fail_for_unknown_op(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OpDef* op : all_ops()) {
    if (!op->internal) names.push_back(op->name);
  }
  fail(ErrorCode::kUnsupported, "unknown op ", quote(name), suggestion(name, names),
       "; `weft ops` lists the ops");
}

}  // namespace

const OpDef* find_op(std::string_view name) { return Registry::instance().find(name); }

const OpDef& get_op(std::string_view name) {
  const OpDef* op = find_op(name);
  if (op == nullptr) fail_for_unknown_op(name);
  return *op;
}

const OpDef& get_public_op(std::string_view name) {
  const OpDef& op = get_op(name);
  if (op.internal) fail_for_unknown_op(name);
  return op;
}

std::vector<const OpDef*> all_ops() { return Registry::instance().all(); }

const OpDef& register_op(OpDef op) { return Registry::instance().add(std::move(op)); }

}  // namespace weft
