// A fusion recognises a public op in the smaller ones that exporters spell it in, on any device. Each is one
// file of this folder, which the build finds:
//
//   WEFT_FUSION(swish) {  // The name of the file.
//     const Pattern x = any();
//     return {{x * sole(op("sigmoid", x)), [=](Rewriter& r, const Match& m) { return r.add("silu", {m[x]});
//     }}};
//   }
//
// The rules are made once, and may keep no state. No fusion may rely on another having run before it.
#pragma once

#include "graph/pattern.h"

#define WEFT_FUSION(name) Rules name##_rules()

namespace weft::fusions {

using namespace pattern;

}  // namespace weft::fusions
