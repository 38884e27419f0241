// TorchScript modules on the wire.

#pragma once

#include <torch/csrc/jit/api/module.h>

#include "cgo/torch/values.h"

namespace ndt {

namespace jit = torch::jit;

inline jit::Module read_module(Reader& in) { return in.object<Opaque>()->value.toModule(); }

inline void write_module(Writer& out, const jit::Module& module) {
  out.object(c10::make_intrusive<Opaque>(module._ivalue()));
}

}  // namespace ndt
