// How the ops of plug-ins are called.
#pragma once

#include "ops/core/op_def.h"
#include "weft/plugin.h"

namespace weft::capi {

/// The OpDef::user_data of such an op.
struct PluginCallbacks {
  weft_op_callback shape;
  weft_op_callback kernel;
  void* user_data;
};

void plugin_shapes(ShapeContext& c);
std::unique_ptr<Kernel> make_plugin_kernel(KernelContext& c);

}  // namespace weft::capi
