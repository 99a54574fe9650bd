#pragma once

#include <optional>

#include "bindings/dlpack.h"
#include "bindings/interop.h"
#include "runtime/device.h"

// DLPack does not tell an array's allocation, and guards need that of nearly every argument on every launch. Through
// Python it takes three calls and leaves an object to free, so this asks PyTorch's stable C interface.
namespace tegula::python {

/// Whether the object is a PyTorch tensor whose class `torch_storage` can read.
bool has_torch_handle(nb::handle object);
/// Nothing for a tensor that has no address to count from, such as an empty one.
std::optional<runtime::Storage> torch_storage(nb::handle tensor, const dlpack::ExchangeApi& exchange);

}  // namespace tegula::python
