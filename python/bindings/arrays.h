#pragma once

#include <optional>

#include "bindings/dlpack.h"
#include "bindings/interop.h"
#include "launch/operands.h"

// Reading other libraries' arrays without linking to any of them.
namespace tegula::python {

/// How instances of a class are passed to a kernel. `tegula.runtime._arguments.Category` mirrors it.
enum class Category : uint8_t {
  Other,      ///< An array only if Python can describe it.
  Exchanged,  ///< An array with DLPack's exchange table, as PyTorch's.
  Buffer,     ///< An array with the buffer protocol, as NumPy's.
  Boolean,
  Integer,
  Real,
  Descriptor,
  Wrapper,   ///< `tl.constexpr`
  Function,  ///< A jit or constexpr function.
};

struct ClassInfo {
  Category category = Category::Other;
  bool has_torch_handle = false;
  const dlpack::ExchangeApi* exchange = nullptr;
};
/// Asks Python once for each class.
ClassInfo class_of(nb::handle object);

/// False unless the array's class lets it be read without running Python. Throws if kernels cannot take it.
bool read_natively(nb::handle object, ClassInfo info, launch::Array& array);
/// The stream that such an array's library is now using on a GPU.
runtime::Stream current_stream(const dlpack::ExchangeApi& exchange, int gpu);

/// A `tegula.runtime._arguments.Description`, or None if the object is no array. It must outlast the launch.
nb::object description_of(nb::handle object);
launch::Array read_description(nb::handle description, std::optional<runtime::Stream>& stream);

enum class Bounds : uint8_t { Storage, View };
/// Of an array's `source`, as far as its library tells.
runtime::Storage bounds_of(nb::handle source, Bounds which);

}  // namespace tegula::python
