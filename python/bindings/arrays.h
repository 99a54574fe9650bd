#pragma once

#include <optional>

#include "bindings/dlpack.h"
#include "bindings/interop.h"
#include "frontend/dtype.h"
#include "runtime/device.h"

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

/// Where memory is: a GPU's ordinal, or one of these.
inline constexpr int on_host = -1;
inline constexpr int nowhere = -2;  ///< A stand-in for an array, good only for compiling.

struct Array {
  uint64_t address = 0;
  frontend::DType element;
  int place = on_host;
  bool read_only = false;
  const dlpack::ExchangeApi* exchange = nullptr;
  runtime::Stream stream = 0;  ///< If there is no `exchange` to ask.

  /// The stream that the array's library is now using on a GPU.
  runtime::Stream current_stream(int gpu) const;
};

/// Nothing if the object is not an array. Throws if it is one that kernels cannot take.
std::optional<Array> read_array(nb::handle object, ClassInfo info);
/// The allocation that an array lies in, if its library tells.
runtime::Storage storage_of(nb::handle array);

}  // namespace tegula::python
