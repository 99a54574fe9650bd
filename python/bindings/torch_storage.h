#pragma once

#include "bindings/dlpack.h"
#include "bindings/interop.h"
#include "runtime/device.h"

// DLPack does not tell an array's allocation, and guards need that of nearly every argument on every launch. Through
// Python it takes three calls and leaves an object to free, so this asks PyTorch's stable C interface.
namespace tegula::python {

/// Whether the object is a PyTorch tensor whose class the functions below can read.
bool has_torch_handle(nb::handle object);
/// How many bytes into its storage the tensor starts.
uint64_t torch_storage_offset(nb::handle tensor, const dlpack::Tensor& view);
runtime::Storage torch_storage(nb::handle tensor, const dlpack::Tensor& view);

}  // namespace tegula::python
