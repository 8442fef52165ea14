#include "runtime/capi/plugin.h"

#include <exception>
#include <set>

#include "graph/format/json_graph.h"
#include "ops/core/op.h"
#include "ops/core/registry.h"
#include "os/fork.h"
#include "os/shared_library.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/plugin_call.h"

namespace weft {
namespace {

using capi::non_null;

constexpr size_t kFirstOpSize = offsetof(weft_op, user_data) + sizeof(void*);

TypeRule rule_of(const weft_port& port) {
  return port.dtype == 0 ? TypeRule(kT) : TypeRule(capi::to_dtype(port.dtype));
}

void declare_ports(const weft_op& given, OpBuilder& op) {
  TypeSet allowed;
  for (int dtype = 1; dtype < kDTypeCount; ++dtype) {
    if ((given.dtypes >> dtype & 1U) != 0) allowed = allowed | TypeSet{static_cast<DType>(dtype)};
  }
  op.types(kT, allowed);
  bool shared_dtype_is_bound = false;
  for (size_t i = 0; i < given.input_count; ++i) {
    const weft_port& port = non_null(given.inputs, "inputs")[i];
    op.input(non_null(port.name, "inputs[i].name"), rule_of(port));
    require(port.dtype != 0 || !allowed.empty(), "input '", port.name, "' has no dtype, and `dtypes` is 0");
    shared_dtype_is_bound = shared_dtype_is_bound || port.dtype == 0;
  }
  require(given.output_count > 0, "it has no outputs");
  for (size_t i = 0; i < given.output_count; ++i) {
    const weft_port& port = non_null(given.outputs, "outputs")[i];
    op.output(non_null(port.name, "outputs[i].name"), rule_of(port));
    require(port.dtype != 0 || shared_dtype_is_bound, "output '", port.name,
            "' has no dtype, and no input shares one");
  }
}

OpDef declare(const weft_op& given) {
  OpDef def;
  def.name = given.name;
  def.family = "plugin";
  def.user_data = std::make_shared<capi::PluginCallbacks>(capi::PluginCallbacks{
      non_null(given.shape, "shape"), non_null(given.kernel, "kernel"), given.user_data});
  def.cpu.make = capi::make_plugin_kernel;
  OpBuilder op(def);
  op.doc(given.doc != nullptr ? given.doc : "").shape(capi::plugin_shapes);
  declare_ports(given, op);
  for (const auto& [name, value] : parse_json_attributes(given.attrs != nullptr ? given.attrs : "{}"))
    op.attr(name, value);
  require((given.flags & ~uint32_t{WEFT_OP_STATEFUL}) == 0, "`flags` is ", given.flags,
          "; expected a sum of WEFT_OP_* flags");
  if (given.flags != 0) op.stateful();
  return def;
}

// Collects declarations, so that none is registered unless all are good.
struct Declarations : weft_registry {
  Declarations() : weft_registry{sizeof(weft_registry), add} {}

  static void add(const weft_registry* registry, const weft_op* op) {
    auto& self = *static_cast<Declarations*>(const_cast<weft_registry*>(registry));
    try {
      const weft_op given = capi::read_tagged(*non_null(op, "op"), kFirstOpSize, "weft_op");
      const std::string name = non_null(given.name, "weft_op.name");
      if (find_op(name) != nullptr || !self.names.insert(name).second)
        fail("an op named ", quote(name), " is already registered");
      self.ops.push_back(
          with_context([&] { return str("op ", quote(name)); }, [&] { return declare(given); }));
    } catch (...) {
      if (!self.failure) self.failure = std::current_exception();
    }
  }

  std::vector<OpDef> ops;
  std::set<std::string> names;
  std::exception_ptr failure;
};

void load(const std::string& path) {
  static constinit Mutex mutex;
  const Mutex::Lock lock(mutex);
  std::set<const void*>& loaded = made_once([] { return std::set<const void*>(); });
  // A bare name would be searched for among the system's libraries.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  SharedLibrary library(file.c_str());
  if (!library) fail(ErrorCode::kIo, "cannot load it: ", SharedLibrary::last_failure());
  if (loaded.contains(library.identity())) return;
  const auto init = library.find<decltype(&weft_plugin_init)>("weft_plugin_init");
  require(init != nullptr, "it is not a Weft plug-in; expected it to export weft_plugin_init");

  Declarations declarations;
  const char* message = init(&declarations);
  if (declarations.failure) std::rethrow_exception(declarations.failure);
  if (message != nullptr) fail(printable(message));
  library.keep();
  loaded.insert(library.identity());
  for (OpDef& op : declarations.ops) register_op(std::move(op));
}

}  // namespace

void load_plugin(const std::string& path) {
  with_context([&] { return str("plug-in ", quote(path)); }, [&] { load(path); });
}

}  // namespace weft

weft_status weft_plugin_load(const char* path) {
  return weft::capi::guarded([&] { weft::load_plugin(weft::capi::non_null(path, "path")); });
}
