#include "python/declarations.h"
#include "python/device_array.h"
#include "runtime/capi/plugin.h"

namespace weft::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("weft._errors").attr("BY_STATUS")[nb::int_(static_cast<int>(error.code()))];
    PyErr_SetObject(type.ptr(), to_python(error.what()).ptr());
  }
}

}  // namespace

std::string path_of(nb::handle path) {
  const auto encoded = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  std::string bytes(encoded.c_str(), encoded.size());
  if (bytes.find('\0') != std::string::npos) fail("the path ", quote(bytes), " holds a null character");
  return bytes;
}

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // They would be printed for a model that is still referenced at exit.
  nb::register_exception_translator(translate_error);
  module.attr("VERSION") = str(WEFT_VERSION_MAJOR, '.', WEFT_VERSION_MINOR, '.', WEFT_VERSION_PATCH).c_str();
  module.def("load_plugin", [](nb::handle path) { load_plugin(path_of(path)); });
  DeviceArray::declare(module);
  declare_graphs(module);
  declare_models(module);
}

}  // namespace weft::python
