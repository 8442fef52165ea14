// The parts of weft._native. Its public names are in weft/__init__.py, and their types in weft/_native.pyi.
#pragma once

#include "python/arrays.h"
#include "runtime/capi/handles.h"

namespace weft::python {

/// Model, Context and `load`.
void declare_models(nb::module_& module);
/// Graph and `convert`.
void declare_graphs(nb::module_& module);

/// From a str or a path-like object.
std::string path_of(nb::handle path);

/// For the C API. They last as long as `texts`.
inline std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

/// Throws what a call of the C API has reported.
inline void check(weft_status status) {
  if (status != WEFT_OK) throw Error(static_cast<ErrorCode>(status), weft_last_error());
}

}  // namespace weft::python
